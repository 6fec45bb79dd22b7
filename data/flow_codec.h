#pragma once

#include <kinet/data/file.h>
#include <kinet/data/flow.h>

namespace kinet {

/// Whether the name ends in .flo, .pfm or .npy, which only flow has.
bool has_flow_extension(const Path& path);

}  // namespace kinet
