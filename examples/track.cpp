// Prints the objects of each frame of a sequence.
#include <kinet/kinet.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::cerr << "usage: track WEIGHTS FRAME...\n";
    return 2;
  }
  kinet::Tracker tracker(argv[1], {.device = kinet::best_device(), .settings = {{"threshold", "0.4"}}});
  for (int i = 2; i < argc; ++i) {
    const std::vector<kinet::Track> tracks = tracker.next(kinet::read_image(argv[i]));
    std::cout << argv[i] << ": " << tracks.size() << " objects\n";
    for (const kinet::Track& track : tracks) {
      std::cout << "  number " << track.id << ", class " << track.category << ", at " << track.box.left << ", "
                << track.box.top << '\n';
    }
  }
} catch (const kinet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
