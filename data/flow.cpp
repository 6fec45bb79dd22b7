#include <kinet/core/error.h>
#include <kinet/data/flow.h>

#include <array>
#include <cmath>
#include <cstring>

namespace kinet {
namespace {

struct FloHeader {
  std::array<char, 4> tag{'P', 'I', 'E', 'H'};
  Size size;
};

constexpr float largest_known = 1e9F;

}  // namespace

FlowField::FlowField(Size field_size)
    : size(field_size),
      vectors(Shape{size.height, size.width, 2}.numel()),
      valid(Shape{size.height, size.width}.numel(), 1) {}

FlowField read_flo(const Path& path) {
  const std::string bytes = read_file(path);
  FloHeader header;
  if (bytes.size() >= sizeof(header)) std::memcpy(&header, bytes.data(), sizeof(header));
  if (!bytes.starts_with("PIEH") || header.size.width < 1 || header.size.height < 1) {
    fail("cannot read ", path.string(), ": it is not a .flo file. Write it again.");
  }
  if ((bytes.size() - sizeof(header)) / 8 / header.size.width < static_cast<size_t>(header.size.height)) {
    fail("cannot read ", path.string(), ": the file is truncated. Copy or write it again.");
  }
  FlowField flow(header.size);
  std::memcpy(flow.vectors.data(), bytes.data() + sizeof(header), flow.vectors.size() * sizeof(float));
  for (size_t i = 0; i < flow.valid.size(); ++i) {
    float* vector = &flow.vectors[2 * i];
    if (std::abs(vector[0]) <= largest_known && std::abs(vector[1]) <= largest_known) continue;
    vector[0] = vector[1] = 0;
    flow.valid[i] = 0;
  }
  return flow;
}

void write_flo(const Path& path, const FlowField& flow) {
  const FloHeader header{.size = flow.size};
  std::vector<float> vectors = flow.vectors;
  for (size_t i = 0; i < vectors.size(); ++i) {
    if (flow.valid.at(i / 2) == 0) vectors[i] = 10 * largest_known;
  }
  write_file(path, {{reinterpret_cast<const char*>(&header), sizeof(header)},
                    {reinterpret_cast<const char*>(vectors.data()), vectors.size() * sizeof(float)}});
}

}  // namespace kinet
