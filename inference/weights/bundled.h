#pragma once

#include <filesystem>
#include <string>

#include <kinet/core/base/api.h>

namespace kinet {

/// The file of the weights that come with kinet, for "ifrnet-s", "rpknet" or "neuflow". It looks in the folder that
/// KINET_WEIGHTS_DIR names, or else in the installation that holds the running program or the shared library. Last, it
/// looks in the installation or the sources that the program was built against. Throws `UsageError` for a model that
/// has none, and `Error` if the file is not found.
KINET_API std::filesystem::path bundled_weights(const std::string& model = "ifrnet-s");

/// The same for a package that knows where it keeps them.
std::filesystem::path bundled_weights_in(const std::filesystem::path& folder, const std::string& model);

}  // namespace kinet
