#include <kinet/kinet.h>

#include <iostream>

int main() try {
  kinet::Interpolator model("ifrnet.safetensors", {.device = kinet::best_device()});
  const kinet::Image first = kinet::read_image("frame0.png");
  const kinet::Image second = kinet::read_image("frame1.png");
  kinet::write_image("middle.png", model.interpolate(first, second, 0.5f));
} catch (const kinet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
