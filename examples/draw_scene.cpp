// Writes two frames of a synthetic scene, and the true one between them. The folder clip/ gets a video for a tracker.
#include <kinet/data/files/file.h>
#include <kinet/data/synthetic/scene.h>
#include <kinet/kinet.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: draw_scene FOLDER\n";
    return 2;
  }
  const kinet::Path folder = argv[1];
  kinet::make_folder(folder);
  const kinet::Scene scene({448, 256}, kinet::Random(5), 8);
  kinet::write_image(folder / "first.png", scene.draw(0));
  kinet::write_image(folder / "truth.png", scene.draw(0.5F));
  kinet::write_image(folder / "last.png", scene.draw(1));

  kinet::make_folder(folder / "clip");
  const kinet::Scene shapes({256, 256}, kinet::Random(2), 4,
                            {.fewest = 4, .most = 4, .smallest = 0.1, .largest = 0.2, .paint = 0.6F, .apart = true});
  for (int i = 0; i < 24; ++i)
    kinet::write_image(folder / "clip" / (std::to_string(i) + ".png"), shapes.draw(static_cast<float>(i - 12)));
} catch (const kinet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
