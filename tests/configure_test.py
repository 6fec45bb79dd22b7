"""Configures a copy of kinet on mock machines. It needs the real toolchain and nvcc, and never calls apt or conda."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NVCC = os.environ.get("CUDACXX") or shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"


class Configure(unittest.TestCase):
    def setUp(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.checkout, self.mocks = folder / "kinet", folder / "mocks"
        self.mocks.mkdir()
        self.checkout.mkdir()
        for entry in ROOT.iterdir():
            if entry.name not in ("cmake", "build", "bin", ".kinet-env"):
                (self.checkout / entry.name).symlink_to(entry)
        shutil.copytree(ROOT / "cmake", self.checkout / "cmake")
        (self.checkout / "cmake/scripts/install-packages").write_text("#!/bin/sh\nexit 1\n")  # As where apt is too old.

    def mock(self, name: str, script: str) -> Path:
        path = self.mocks / name
        path.write_text(f"#!/usr/bin/env bash\n{script}\n")
        path.chmod(0o755)
        return path

    def driver(self, card: str = "8.6", cuda: str = "13.9") -> None:
        self.mock("nvidia-smi", f'[[ $1 ]] && echo {card} || echo "| Driver Version: 1  CUDA Version: {cuda} |"')

    def configure(self, *flags: str, groups: str = "") -> tuple[int, str]:
        variables = {"PATH": f"{self.mocks}:/usr/bin:/bin", "CUDACXX": NVCC}
        lean = ["-DKINET_TESTS=OFF", "-DKINET_APPS=OFF", "-DKINET_INSTALL=OFF", "-DKINET_LOCAL_CARDS=ON"]
        command = [self.checkout / "cmake/scripts/configure", "build", groups, *lean, *flags]
        done = subprocess.run(command, check=False, capture_output=True, text=True, env=variables, input="")
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    def expect(self, status: int, words: list[str], *flags: str, groups: str = "") -> None:
        actual, output = self.configure(*flags, groups=groups)
        self.assertEqual(actual, status, output)
        for word in words:
            self.assertIn(word, output)

    def old_nvcc(self) -> str:
        path = self.mock("old-nvcc", "echo 'Cuda compilation tools, release 11.8, V11.8.89'")
        return f"-DCMAKE_CUDA_COMPILER={path}"

    def test_a_driver_without_a_toolkit_stops_the_build_unless_the_cpu_is_asked_for(self) -> None:
        self.driver()
        self.expect(1, ["has an NVIDIA driver", "not of CUDA 12", "-DKINET_CUDA=OFF"], self.old_nvcc())
        self.expect(1, ["CMAKE_ARGS=-DKINET_CUDA=OFF pip install"], "-DSKBUILD=2")
        self.expect(0, [], "-DKINET_CUDA=OFF")

    def test_a_toolkit_that_the_driver_cannot_run_stops_it(self) -> None:
        self.driver(cuda="11.4")
        self.expect(1, ["runs CUDA 11 at most"])

    def test_a_card_before_turing_is_refused(self) -> None:
        self.driver(card="7.0")
        self.expect(1, ["GPU is sm_70", "needs sm_75"])
        self.expect(1, ["Leave 70 out"], "-DCMAKE_CUDA_ARCHITECTURES=70;80")

    def test_the_local_card_is_built_for_with_a_host_compiler_that_nvcc_takes(self) -> None:
        self.driver()
        refusal = "echo '#error -- unsupported GNU version! gcc 99' >&2; exit 1"
        compiler = self.mock("g++-99", f'[[ $* == *__CUDACC__* ]] && {{ {refusal}; }}; exec g++ "$@"')
        self.expect(1, ["unsupported GNU version", "CUDAHOSTCXX"], f"-DCMAKE_CUDA_HOST_COMPILER={compiler}")
        shutil.rmtree(self.checkout / "build")
        self.expect(0, ["for sm_86, PTX 86"], f"-DCMAKE_CXX_COMPILER={compiler}")

    def test_all_that_is_old_or_missing_is_named_with_one_command(self) -> None:
        (self.mocks / "hwy-config.cmake").touch()
        (self.mocks / "hwy-config-version.cmake").write_text("set(PACKAGE_VERSION 0.16)")
        flags = [f"-Dhwy_DIR={self.mocks}", "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON", "-DKINET_CUDA=OFF"]
        words = ["Highway 1.0 or later is needed, but 0.16", "fmt 9 or later was not found", "micro.mamba.pm"]
        self.expect(1, words, *flags, groups="build")

    def test_the_libraries_of_condas_base_environment_are_not_mixed_in(self) -> None:
        base = self.mocks.parent / "base"
        for folder in ("bin", "conda-meta", "lib/cmake/fmt"):
            (base / folder).mkdir(parents=True)
        (base / "lib/cmake/fmt/fmt-config.cmake").write_text('message(FATAL_ERROR "mixed in")')
        self.mocks = base / "bin"
        self.expect(0, [], "-DKINET_CUDA=OFF")

    def test_conda_gets_what_is_missing_once(self) -> None:
        self.mock("cmake", "echo cmake version 3.16.3; [[ $1 == --version ]]")
        self.expect(1, ["CMake 3.22 or later was not found"], groups="build")
        real = shutil.which("cmake")
        self.mock("conda", f'echo "$@" >>{self.mocks}/calls; mkdir -p "$5/bin"; ln -s {real} "$5/bin"')
        for _ in range(2):
            self.expect(0, ["Build files have been written"], "-DKINET_CUDA=OFF", groups="build")
        self.assertEqual((self.mocks / "calls").read_text().count("create"), 1)
        wanted = (self.checkout / ".kinet-env/environment.yml").read_text()
        self.assertEqual(("libhwy" in wanted, "cudnn" in wanted), (True, False))


if __name__ == "__main__":
    unittest.main()
