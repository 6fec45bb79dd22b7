#include <kinet/core/base/parse.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/sets/sample_list.h>
#include <kinet/data/sets/triplets/layouts.h>

#include <kinet/core/base/option.h>
#include <kinet/data/files/table.h>
#include <memory>
#include <set>

namespace kinet {
namespace {

std::optional<float> time_of(const std::vector<std::string>& fields) {
  if (fields.size() == 3) return 0.5F;
  const double time = fields.size() == 4 ? cell_number(fields[3]).value_or(0) : 0;
  return time > 0 && time < 1 ? std::optional(static_cast<float>(time)) : std::nullopt;
}

// Two frames seldom have one size, and raw ones mostly differ in their first bytes.
bool are_same_files(const Path& a, const Path& b) try {
  std::error_code unknown;
  const uintmax_t size = std::filesystem::file_size(a, unknown);
  return !unknown && size > 0 && size == std::filesystem::file_size(b, unknown) &&
         MappedFile(a).bytes() == MappedFile(b).bytes();
} catch (const Error&) {
  return false;  // It is named when its sample is read.
}

struct Frames {
  std::vector<std::string> files;
  std::vector<int64_t> firsts;  // Of each triplet, in `files`.
};

}  // namespace

TripletSet open_triplet_list(const Path& list) {
  const auto lines = std::make_shared<SampleList>(
      list, [](const SampleList::Fields& fields) { return time_of(fields).has_value(); }, "a triplet",
      "Write three paths, first, middle and last, and optionally a time between 0 and 1.");
  static const std::set<Path> snu_lists{"test-easy.txt", "test-medium.txt", "test-hard.txt", "test-extreme.txt"};
  const bool is_snu = snu_lists.contains(list.filename());
  TripletSet set = set_of_files(is_snu ? "SNU-FILM" : "list", lines->size(), [=](int64_t index) {
    const std::vector<std::string> fields = lines->fields(index);
    return TripletFiles{{lines->resolve(fields[0]), lines->resolve(fields[1]), lines->resolve(fields[2])},
                        time_of(fields).value()};
  });
  set.is_published = is_snu;
  if (is_snu) set.protocol.scale = 0.8;
  return set;
}

TripletSet open_frame_folders(const std::vector<std::vector<Path>>& folders) {
  const auto frames = std::make_shared<Frames>();
  int64_t left_out = 0;
  for (const std::vector<Path>& images : folders) {
    if (!images.empty() && images[0].stem().native().ends_with("img1") && images.size() > 1 &&
        images[1].stem().native().ends_with("img2") &&
        (images.size() < 3 || !images[2].stem().native().ends_with("img3")))
      fail(images[0].string(),
           " is the first of a pair for optical flow, and interpolation needs consecutive frames. Give ",
           option("weights"), " of a flow model.");
    for (int64_t i = 1, different = 1; i < std::ssize(images); ++i) {
      different = are_same_files(images[i - 1], images[i]) ? 1 : different + 1;
      if (different >= 3) frames->firsts.push_back(std::ssize(frames->files) + i - 2);
      left_out += i >= 2 && different < 3 ? 1 : 0;
    }
    frames->files.insert(frames->files.end(), images.begin(), images.end());
  }
  const std::string layout =
      text("folders of frames", left_out > 0 ? text(", without ", left_out, " at repeated frames") : "");
  return set_of_files(layout, std::ssize(frames->firsts), [=](int64_t index) {
    const std::string* first = &frames->files[frames->firsts.at(index)];
    return TripletFiles{{first[0], first[1], first[2]}};
  });
}

}  // namespace kinet
