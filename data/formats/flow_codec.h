#pragma once

#include <kinet/data/files/file.h>
#include <kinet/data/formats/flow.h>

namespace kinet {

/// Whether the name ends in .flo, .pfm or .npy, which only flow has.
bool has_flow_extension(const Path& path);

/// Marks each pixel as unknown that has a longer component, or a NaN.
void forget_longer(FlowField& flow, float longest);

}  // namespace kinet
