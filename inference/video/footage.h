#pragma once

namespace kinet {

/// From now on, a video file or a folder of them is a data set for interpolation, and any picture may be
/// in a data set. Call it before any thread starts.
void use_videos_as_data();

}  // namespace kinet
