// Optical flow on an application's own buffers: BGR frames with padded rows, as a camera or OpenCV gives them.
#include <kinet/kinet.h>

#include <cmath>
#include <iostream>

namespace {

constexpr kinet::Size size{160, 96};
constexpr int64_t stride = 512;

// Stands for a camera that pans by two pixels a frame.
void capture(int frame, std::vector<uint8_t>& buffer) {
  for (int y = 0; y < size.height; ++y) {
    for (int i = 0; i < 3 * size.width; ++i) {
      const int x = i / 3 - 2 * frame;
      buffer[y * stride + i] =
          static_cast<uint8_t>(128 + 60 * std::sin(0.21 * x + i % 3) + 60 * std::sin(0.13 * y + 0.002 * x * x));
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: flow_stream WEIGHTS\n";
    return 2;
  }
  kinet::FlowEstimator model(argv[1], {.device = kinet::best_device(), .threads = 2});
  model.prepare(size);

  std::vector<uint8_t> pixels(size.height * stride);
  std::vector<float> flow(size_t{2} * size.width * size.height);
  const kinet::ImageView in{.data = pixels.data(), .size = size, .stride = stride, .order = kinet::PixelOrder::bgr};
  const kinet::FlowView out{.data = flow.data(), .size = size};
  for (int frame = 0; frame < 4; ++frame) {
    capture(frame, pixels);
    if (!model.next(in, out)) continue;  // The first frame has none before it.
    const size_t centre = flow.size() / 2 + size.width;
    std::cout << "frame " << frame << ": the centre moved by " << flow[centre] << ", " << flow[centre + 1] << '\n';
  }
} catch (const kinet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
