#include <kinet/data/formats/image_codec.h>
#include <kinet/data/sets/pairs/submission.h>

namespace kinet {
namespace {

std::vector<TestSequence> of_sintel(const Path& test) {
  std::vector<TestSequence> sequences;
  for (const char* pass : {"clean", "final"}) {
    for (const Path& scene : is_folder(test / pass) ? subfolders_of(test / pass) : std::vector<Path>()) {
      TestSequence& sequence = sequences.emplace_back(TestSequence{images_of(list_folder(scene))});
      for (size_t i = 0; i + 1 < sequence.frames.size(); ++i)
        sequence.flows.push_back(pass / scene.filename() / sequence.frames[i].filename().replace_extension(".flo"));
    }
  }
  return sequences;
}

std::vector<TestSequence> of_kitti(const Path& images, const Path& flows) {
  std::vector<TestSequence> sequences;
  for (const Path& first : is_folder(images) ? images_of(list_folder(images)) : std::vector<Path>()) {
    const std::string name = first.filename();
    if (name.ends_with("_10.png"))
      sequences.push_back({{first, images / (name.substr(0, name.size() - 7) + "_11.png")}, {flows / name}});
  }
  return sequences;
}

}  // namespace

std::vector<TestSequence> list_test_sequences(const Path& root) {
  std::vector<TestSequence> sequences = of_sintel(root / "test");
  if (sequences.empty()) sequences = of_kitti(inside(root, "testing") / "colored_0", "");
  if (sequences.empty()) sequences = of_kitti(inside(root, "testing") / "image_2", "flow");
  if (sequences.empty()) {
    fail("found no test frames in ", root.string(),
         ". It should hold Sintel's test/clean/ and test/final/, or KITTI's testing/image_2/ (2015) or "
         "testing/colored_0/ (2012).");
  }
  return sequences;
}

}  // namespace kinet
