#include <kinet/core/base/error.h>
#include <kinet/data/synthetic/scene.h>
#include <kinet/tests/support/data_sets.h>

namespace kinet::testing {

void write_frames(const std::vector<Path>& files, Size size, uint64_t seed) {
  const Scene scene(size, Random(seed), 2);
  for (size_t i = 0; i < files.size(); ++i) {
    make_folder(files[i].parent_path());
    write_image(files[i], scene.draw(static_cast<float>(i) / 2));
  }
}

void write_video(const Path& folder, int frames, Size size, uint64_t seed) {
  std::vector<Path> files;
  for (int i = 1; i <= frames; ++i) files.push_back(folder / text(i, ".png"));
  write_frames(files, size, seed);
}

void write_vimeo(const Path& root, int train, int test, Size size) {
  std::string train_list;
  std::string test_list;
  for (int i = 0; i < train + test; ++i) {
    const Path folder = root / "sequences" / text("00001/", i);
    write_frames({folder / "im1.png", folder / "im2.png", folder / "im3.png"}, size, i);
    (i < train ? train_list : test_list) += text("00001/", i, "\n");
  }
  write_file(root / "tri_trainlist.txt", {train_list, "\n"});
  write_file(root / "tri_testlist.txt", {test_list});
}

void write_pair(const Path& first, const Path& last, const Path& flow, Size size, uint64_t seed) {
  write_frames({first, last}, size, seed);
  make_folder(flow.parent_path());
  write_flow(flow, Scene(size, Random(seed), 2).flow(0, 0.5F));
}

void write_chairs(const Path& root, int pairs, Size size) {
  for (int i = 1; i <= pairs; ++i) {
    const std::string name = root / "data" / text(100000 + i).substr(1);
    write_pair(name + "_img1.ppm", name + "_img2.ppm", name + "_flow.flo", size, i);
  }
}

void write_sintel(const Path& root, Size size) {
  for (const char* scene : {"alley_1", "cave_2"}) {
    const auto file = [&](const char* part, int number, const char* extension) {
      return root / "training" / part / scene / text("frame_000", number, extension);
    };
    for (const char* pass : {"clean", "final"}) {
      for (const int i : {1, 2})
        write_pair(file(pass, i, ".png"), file(pass, i + 1, ".png"), file("flow", i, ".flo"), size, scene[0]);
    }
  }
}

void write_kitti_tracking(const Path& root, int frames, Size size) {
  std::vector<Path> files;
  std::string labels;
  for (int i = 0; i < frames; ++i) {
    files.push_back(root / "data_tracking_image_2/training/image_02/0000" / text(text(1000000 + i).substr(1), ".png"));
    const auto row = [&](int track, const char* type, int left, int top, int right, int bottom) {
      labels +=
          text(i, " ", track, " ", type, " 0 0 -10 ", left, " ", top, " ", right, " ", bottom, " 1 1 1 0 0 9 0\n");
    };
    row(-1, "DontCare", 0, 0, 6, 6);
    row(0, "Car", 10 + i, 8, 34 + i, 26);
    row(1, "Pedestrian", 44 - i, 6, 56 - i, 30);
    row(2, "Van", 58, 20, 63, 30);
  }
  write_frames(files, size);
  make_folder(root / "label_02");
  write_file(root / "label_02/0000.txt", {labels});
}

}  // namespace kinet::testing
