#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <kinet/config.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/core/cuda/library.h>
#include <kinet/core/tuning.h>
#include <link.h>

#include <algorithm>
#include <filesystem>

namespace kinet {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> children(const fs::path& folder) {
  std::error_code unreadable;
  std::vector<fs::path> found(fs::directory_iterator(folder, unreadable), fs::directory_iterator{});
  std::sort(found.begin(), found.end());
  return found;
}

// PyTorch's pip packages keep them in PREFIX/lib/python3.N/site-packages/nvidia/NAME/lib.
void add_pip_folders(const fs::path& prefix, std::vector<std::string>& folders) {
  for (const fs::path& python : children(prefix / "lib")) {
    if (!python.filename().string().starts_with("python3")) continue;
    for (const char* packages : {"site-packages", "dist-packages"}) {
      for (const fs::path& package : children(python / packages / "nvidia")) folders.push_back(package / "lib");
    }
  }
}

std::vector<std::string> in_each_folder(const std::string& name) {
  std::vector<std::string> paths;
  for (const std::string& folder : vendor_library_folders()) paths.push_back(fs::path(folder) / name);
  return paths;
}

std::vector<std::string> as_the_loader_finds_it(const std::string& name) { return {name}; }

// libcublas works only with the libcublasLt of its own release, yet binds to whichever was loaded first: by cuDNN, by
// the application, or from LD_LIBRARY_PATH. So libcublasLt is settled first, and libcublas comes from its folder.
std::vector<std::string> beside_cublas_lt(const std::string& name) {
  const std::string companion = "libcublasLt" + name.substr(name.find('.'));
  void* handle = dlopen(companion.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
  for (const std::string& folder : vendor_library_folders()) {
    std::error_code unreadable;
    if (handle == nullptr && (folder.empty() || fs::exists(fs::path(folder) / name, unreadable)))
      handle = dlopen((fs::path(folder) / companion).c_str(), RTLD_NOW | RTLD_LOCAL);
  }
  const link_map* loaded = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0) return {};
  std::error_code unreadable;
  return {fs::path(loaded->l_name).replace_filename(name),
          fs::canonical(loaded->l_name, unreadable).replace_filename(name)};
}

}  // namespace

std::vector<std::string> vendor_library_folders() {
  std::vector<std::string> folders = split(env::cuda_libs(), ':');
  std::erase(folders, "");
  for (const std::string& built_with : split(KINET_CUDA_LIBRARY_DIRS, ':')) folders.push_back(built_with);
  folders.emplace_back();
  std::vector<std::string> prefixes = env::python_prefixes();
  prefixes.insert(prefixes.end(), {fs::path(env::home()) / ".local", "/usr/local", "/usr", "/opt/conda"});
  for (const std::string& prefix : prefixes) {
    if (prefix.starts_with('/')) add_pip_folders(prefix, folders);
  }
  return folders;
}

VendorLibrary::VendorLibrary(const char* title, const std::vector<std::string>& file_names, Candidates candidates) {
  std::string reason = "it was not found";
  for (const std::string& name : file_names) {
    for (const std::string& path : candidates(name)) {
      path_ = path;
      handle_ = dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      std::error_code unreadable;
      if (const char* why = dlerror(); why != nullptr && fs::exists(path_, unreadable)) reason = why;
    }
  }
  fail<Unavailable>("cannot load ", title, " (", file_names.front(), "): ", reason,
                    ". Install it, activate an environment that has PyTorch, or set KINET_CUDA_LIBS to its folder.");
}

void* VendorLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr)
    fail(path_, " has no ", name, ": it is too old. Set KINET_CUDA_LIBS to the folder of a newer one.");
  return address;
}

const VendorLibrary& VendorLibrary::cudnn() {
  static const VendorLibrary library("cuDNN 9", {"libcudnn.so.9"}, in_each_folder);
  return library;
}

const VendorLibrary& VendorLibrary::cublas() {
  // The functions in use are the same in 12 and 13, and PyTorch may have brought either.
  static const VendorLibrary library(
      "cuBLAS, with cuBLASLt beside it",
      {text("libcublas.so.", CUDART_VERSION / 1000), "libcublas.so.13", "libcublas.so.12"}, beside_cublas_lt);
  return library;
}

const VendorLibrary& VendorLibrary::nccl() {
  static const VendorLibrary library("NCCL", {"libnccl.so.2"}, in_each_folder);
  return library;
}

const VendorLibrary& VendorLibrary::driver() {
  static const VendorLibrary library("NVIDIA's driver", {"libcuda.so.1"}, as_the_loader_finds_it);
  return library;
}

}  // namespace kinet
