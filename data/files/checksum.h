#pragma once

#include <kinet/data/files/file.h>

namespace kinet {

/// The CRC-32 of `bytes`, or of earlier bytes whose CRC-32 is `before` and then these.
uint32_t checksum(std::string_view bytes, uint32_t before = 0);

/// The size of some content, and a checksum of it.
using Fingerprint = uint64_t;

Fingerprint fingerprint(std::string_view bytes);
/// The fingerprint of a file. Of one with more than `most_bytes`, only so many are read, in pieces that are spread over
/// it. A file that cannot be read gives the fingerprint of its name.
Fingerprint file_fingerprint(const Path& path, uint64_t most_bytes = 65536);

}  // namespace kinet
