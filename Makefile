# A thin front for CMake. `make help` lists the targets.
#
#   CUDA_ARCHS=90 or "80 90"   build for these cards only. The build folder remembers it.
#   CARDS=local or release     without that: this machine's cards, as for demo and test, or all, as for plain make
#   CMAKE_FLAGS=...            more flags for CMake, such as -DKINET_CUDA=OFF
#   JOBS=N                     compilers and tests at a time

JOBS ?= $(shell nproc)
# Only the command line changes this: conda's compilers set BUILD in the environment.
BUILD = build
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
SHELL := cmake/scripts/in-environment
.SHELLFLAGS := sh -c

empty :=
comma := ,
archs = $(subst $(empty) $(empty),;,$(strip $(subst $(comma), ,$(CUDA_ARCHS))))
configure = cmake/scripts/configure $(1) "$(PACKAGES)" $(if $(archs),"-DCMAKE_CUDA_ARCHITECTURES=$(archs)") \
            -DKINET_LOCAL_CARDS=$(if $(filter local,$(CARDS)),ON,OFF) $(CMAKE_FLAGS)
build = cmake --build $(BUILD) -j $(JOBS) --target
ctest = ctest -j $(JOBS) --output-on-failure --no-tests=error --test-dir

.PHONY: all demo weights test test-slow emulated test-asan test-tsan test-arm test-package fuzz lint gpu-check gpu-check-emulated gpu-bundle clean help \
        configure

demo test test-slow emulated gpu-check gpu-check-emulated test-package weights: CARDS ?= local
# These targets get what is missing. cmake/scripts/install-packages has the groups.
demo: PACKAGES = build
test test-slow emulated test-asan test-tsan test-package gpu-check gpu-check-emulated gpu-bundle: PACKAGES = build test

all: configure ## Build the library, and the commands into bin/
	$(build) all

demo: configure ## Get what is missing, build the commands, and make the middle frame and the flow of a pair
	$(build) $(addprefix kinet_,train infer evaluate convert doctor bench) draw_scene
	cmake/scripts/demo bin $(BUILD)

weights: all ## Train the bundled weights anew, into runs/bundled/
	cmake/scripts/train-weights bin runs/bundled

test: configure ## Get what is missing, build and run all but the slowest tests
	$(build) all tests
	$(ctest) $(BUILD) -LE slow

test-slow: configure ## Run the tests that test leaves out
	$(build) all tests
	$(ctest) $(BUILD) -L slow

emulated: configure ## Build the commands over emulated GPUs, into build/emulated/bin/
	$(build) emulated

test-asan: sanitizers = address,undefined
test-tsan: sanitizers = thread
test-asan test-tsan: test-%: ## Run the CPU and emulated tests under these sanitizers
	$(call configure,$(BUILD)/$*) -DKINET_CUDA=ON -DKINET_SANITIZE=$(sanitizers)
	cmake --build $(BUILD)/$* -j $(JOBS) --target tests
	$(ctest) $(BUILD)/$*

test-arm: ## Build for aarch64, and run the kernels' tests and one model's vectors under QEMU
	@cmake/scripts/install-packages build arm
	JOBS=$(JOBS) tests/arm $(BUILD)/arm $(filter -DKINET_WERROR=%,$(CMAKE_FLAGS))

FUZZ ?= pickle containers safetensors flow npy y4m exif bmp labels json_labels yolo voc cvat config
FUZZ_SECONDS ?= 600
fuzz: ## Run libFuzzer on each parser, under ASan and UBSan in 1 GB. It needs clang
	@cmake/scripts/install-packages build fuzz
	CXX=clang++ cmake -S tests/fuzz -B $(BUILD)/fuzz -G Ninja
	cmake --build $(BUILD)/fuzz -j $(JOBS)
	cd $(BUILD)/fuzz && printf '%s\n' $(FUZZ) | KINET_POOL=0 xargs -P $(JOBS) -I {} env ./fuzz_{} fuzz_{}_corpus \
	  -max_total_time=$(FUZZ_SECONDS) -rss_limit_mb=1024 -timeout=10 -artifact_prefix={}- -verbosity=0 -print_final_stats=1

test-package: all ## Install, pack and fetch kinet, and build an application against each
	tests/package/run $(BUILD)

lint: ## Run clang-format, clang-tidy, ruff, mypy and shellcheck
	$(call configure,$(BUILD)/lint)
	JOBS=$(JOBS) .ci/lint $(BUILD)/lint

gpu-check: configure ## Check and time everything on this machine's GPUs. It takes ONLY=first,tests and DEADLINE=SECONDS
	$(build) all kinet_tests
	tests/gpu-check --bin bin --tests $(BUILD)/tests/kinet_tests --python $(BUILD)/python --out $(BUILD)/gpu-report \
	  $(if $(ONLY),--only $(ONLY)) $(if $(DEADLINE),--deadline $(DEADLINE))

gpu-check-emulated: emulated ## Try that check briefly on emulated GPUs
	$(build) kinet_tests_emulated
	KINET_EMULATED_GPUS=2 tests/gpu-check --emulated --jobs $(JOBS) --bin $(BUILD)/emulated/bin \
	  --tests $(BUILD)/tests/kinet_tests_emulated --out $(BUILD)/emulated/gpu-report

gpu-bundle: configure ## Pack that check, prebuilt, into build/gpu-bundle/
	$(build) portable
	cmake/scripts/gpu-bundle $(BUILD)/portable $(BUILD)/gpu-bundle

clean: ## Delete what was built. Runs are kept, also those in bin/, and so is .kinet-env/
	rm -rf $(BUILD) $(addprefix bin/,train infer evaluate convert doctor bench)

help:
	@sed -n 's/^\([a-z -]*\):.* ## \(.*\)/\1: \2/p' Makefile

configure:
	@$(call configure,$(BUILD)) "-DKINET_BIN_DIR=$(CURDIR)/bin"
