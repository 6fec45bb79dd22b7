#include <kinet/core/base/host_device.h>
#include <kinet/data/formats/repeats.h>

#include <algorithm>
#include <numeric>

namespace kinet {
namespace {

// A small thing that moves shows in its own block.
template <class Sample>
bool blocks_agree(const Sample* ours, const Sample* theirs, int64_t width, int64_t height, int bits,
                  Likeness likeness) {
  constexpr int side = 8;
  const double unit = 1 << (bits - 8);
  double total = 0;
  std::vector<int> columns;
  for (int64_t top = 0; top < height; top += side) {
    columns.assign(ceil_div<int64_t>(width, side) * side, 0);
    for (int64_t y = top; y < std::min(top + side, height); ++y) {
      for (int64_t x = 0; x < width; ++x) columns[x] += std::abs(ours[y * width + x] - theirs[y * width + x]);
    }
    for (auto block = columns.begin(); block != columns.end(); block += side) {
      const int sum = std::accumulate(block, block + side, 0);
      if (sum > likeness.most_in_a_block * unit * side * side) return false;
      total += sum;
    }
  }
  return total <= likeness.most_overall * unit * static_cast<double>(width * height);
}

}  // namespace

bool is_repeat(const void* first, const void* last, Size samples, int bits, Likeness likeness) {
  const auto agree = [&]<class Sample>(Sample) {
    return blocks_agree(static_cast<const Sample*>(first), static_cast<const Sample*>(last), samples.width,
                        samples.height, bits, likeness);
  };
  return bits > 8 ? agree(uint16_t{}) : agree(uint8_t{});
}

bool is_repeat(const Image& first, const Image& last, Likeness likeness) {
  const Size size = first.size();
  return size == last.size() && first.channels() == last.channels() && first.bits() == last.bits() &&
         is_repeat(first.data(), last.data(), {size.width * first.channels(), size.height}, first.bits(), likeness);
}

}  // namespace kinet
