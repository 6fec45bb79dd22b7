#include <fcntl.h>
#include <kinet/data/files/checksum.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>

namespace kinet {

uint32_t checksum(std::string_view bytes, uint32_t before) {
  return bytes.empty() ? before : crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

Fingerprint fingerprint(std::string_view bytes) { return bytes.size() << 32 | checksum(bytes); }

Fingerprint file_fingerprint(const Path& path, uint64_t most_bytes) {
  struct stat status {};
  const bool regular = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  const int descriptor = regular ? open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor < 0) return fingerprint(path.native());
  std::array<char, 8192> piece;
  const auto size = static_cast<uint64_t>(status.st_size);
  const uint64_t pieces = (size + piece.size() - 1) / piece.size();
  const uint64_t taken = std::min(pieces, (most_bytes + piece.size() - 1) / piece.size());
  uint32_t sum = 0;
  for (uint64_t i = 0; i < taken; ++i) {
    const auto offset = static_cast<off_t>((2 * i + 1) * pieces / (2 * taken) * piece.size());
    const ssize_t count = pread(descriptor, piece.data(), piece.size(), offset);
    sum = checksum({piece.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))}, sum);
  }
  close(descriptor);
  return size << 32 | sum;
}

}  // namespace kinet
