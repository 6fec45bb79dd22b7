#include <dlfcn.h>
#include <kinet/core/base/api.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/data/files/file.h>
#include <kinet/inference/weights/bundled.h>
#include <kinet/models/catalogue.h>
#include <kinet/places.h>

// Where the program was built against. cmake/installation.h.in or cmake/source_weights.cpp.in defines it, except in the
// installed commands.
extern "C" [[gnu::weak]] KINET_API const char* kinet_weights_folder();

namespace kinet {
namespace {

std::vector<Path> folders_of_bundled_weights() {
  std::vector<Path> folders;
  const auto add_beside = [&](const Path& binary, const char* way) {
    std::error_code unreadable;
    const Path real = std::filesystem::canonical(binary, unreadable);
    if (!unreadable) folders.push_back((real.parent_path() / way).lexically_normal());
  };
  add_beside("/proc/self/exe", KINET_BIN_TO_WEIGHTS);
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&folders_of_bundled_weights), &library) != 0 &&
      Path(library.dli_fname).filename().string().starts_with("libkinet")) {
    add_beside(library.dli_fname, KINET_LIB_TO_WEIGHTS);
  }
  if (kinet_weights_folder != nullptr) folders.push_back(Path(kinet_weights_folder()).lexically_normal());
  return folders;
}

Path find_bundled(const std::string& model, std::vector<Path> folders) {
  if (const Path named = env::weights_dir(); !named.empty()) folders = {named};
  if (!find_model(model).has_bundled_weights) {
    std::vector<std::string> bundled;
    for (const ModelInfo& info : models()) {
      if (info.has_bundled_weights) bundled.push_back(info.name);
    }
    fail<UsageError>("kinet comes with weights for ", join(bundled, ", "), " only. For ", model, ", give ",
                     option_or("weights", "your own"), ": its authors' checkpoint, or the folder of a training run.");
  }
  const std::string name = find_model(model).name + ".safetensors";
  std::vector<std::string> searched;
  for (const Path& folder : folders) {
    if (is_file(folder / name)) return folder / name;
    searched.push_back(folder);
  }
  fail("cannot find the bundled ", name, " in ", join(searched, " or "),
       ". Set KINET_WEIGHTS_DIR to the folder that holds it, or give other weights.");
}

}  // namespace

Path bundled_weights(const std::string& model) { return find_bundled(model, folders_of_bundled_weights()); }
Path bundled_weights_in(const Path& folder, const std::string& model) { return find_bundled(model, {folder}); }

}  // namespace kinet
