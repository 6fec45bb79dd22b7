// Writes the frame between two pictures.
#include <kinet/kinet.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 5) {
    std::cerr << "usage: interpolate WEIGHTS FIRST LAST OUTPUT\n";
    return 2;
  }
  const kinet::Interpolator model(argv[1], {.device = kinet::best_device()});
  kinet::write_image(argv[4], model.interpolate(kinet::read_image(argv[2]), kinet::read_image(argv[3]), 0.5F));
} catch (const kinet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
