#include <kinet/core/base/error.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/triplets/layouts.h>

#include <algorithm>
#include <memory>

namespace kinet {
namespace {

/// The parts that a source's options select.
struct Selection {
  bool train;
  bool test;
};

bool is_vimeo(const Path& root) {
  const Path folder = inside(root, "vimeo_triplet");
  return is_file(folder / "tri_trainlist.txt") || is_file(folder / "tri_testlist.txt");
}

TripletSet open_vimeo(const DataSource& source, Selection selection) {
  const Path root = inside(source.path, "vimeo_triplet");
  const auto names = std::make_shared<std::vector<std::string>>();
  for (const auto& [wanted, list] :
       {std::pair{selection.train, "tri_trainlist.txt"}, {selection.test, "tri_testlist.txt"}}) {
    if (!wanted) continue;
    for (std::string& line : read_lines(root / list)) {
      if (line.size() > 1) names->push_back(std::move(line));
    }
  }
  const bool labelled = selection.train && is_folder(root / "flow");
  TripletSet set = set_of_files("Vimeo90K", std::ssize(*names), [=](int64_t index) {
    const Path frames = root / "sequences" / names->at(index);
    const Path flows = root / "flow" / names->at(index);
    TripletFiles files{{frames / "im1.png", frames / "im2.png", frames / "im3.png"}};
    if (labelled && is_folder(flows)) files.flows = {flows / "flow_t0.flo", flows / "flow_t1.flo"};
    return files;
  });
  set.has_flows = labelled;
  return set;
}

std::vector<Path> gopro_videos(const Path& root) {
  std::vector<Path> videos;
  for (const Path& folder : {root, root / "train", root / "test"}) {
    if (!is_folder(folder)) continue;
    for (const Path& video : subfolders_of(folder)) {
      if (video.filename().native().starts_with("GOPR")) videos.push_back(video);
    }
  }
  return videos;
}

bool is_gopro(const Path& root) { return !gopro_videos(root).empty(); }

bool is_gopro_test_video(const Path& root, const Path& video) {
  static constexpr std::array names{"0384_11_00", "0384_11_05", "0385_11_01", "0396_11_00", "0410_11_00", "0854_11_00",
                                    "0862_11_00", "0868_11_00", "0869_11_00", "0871_11_00", "0881_11_01"};
  if (video.parent_path() != root) return video.parent_path().filename() == "test";
  return std::find(names.begin(), names.end(), video.filename().native().substr(4)) != names.end();
}

// A clip is nine frames, and gives seven triplets that share their ends.
TripletSet open_gopro(const DataSource& source, Selection selection) {
  const Path& root = source.path;
  const auto clips = std::make_shared<std::vector<std::vector<Path>>>();
  for (const Path& video : gopro_videos(root)) {
    if (!(is_gopro_test_video(root, video) ? selection.test : selection.train)) continue;
    const std::vector<Path> frames = images_of(list_folder(video));
    for (int64_t first = 0; first + 9 <= std::ssize(frames); first += 8) {
      clips->emplace_back(frames.begin() + first, frames.begin() + first + 9);
    }
  }
  TripletSet set = set_of_files("GoPro", 7 * std::ssize(*clips), [=](int64_t index) {
    const std::vector<Path>& clip = clips->at(index / 7);
    const int64_t eighths = index % 7 + 1;
    return TripletFiles{{clip[0], clip[eighths], clip[8]}, static_cast<float>(eighths) / 8};
  });
  set.group_size = 7;
  set.protocol.central_crop = {512, 512};
  return set;
}

bool is_ucf101(const Path& root) {
  const std::vector<Path> folders = subfolders_of(inside(root, "ucf101_interp_ours"));
  return !folders.empty() && is_file(folders.front() / "frame_01_gt.png");
}

TripletSet open_ucf101(const DataSource& source, Selection /*selection*/) {
  const Path& root = source.path;
  const std::vector<Path> folders = subfolders_of(inside(root, "ucf101_interp_ours"));
  return set_of_files("UCF101", std::ssize(folders), [=](int64_t index) {
    const Path& folder = folders.at(index);
    return TripletFiles{{folder / "frame_00.png", folder / "frame_01_gt.png", folder / "frame_02.png"}};
  });
}

const std::vector<std::string> snu_difficulties{"easy", "medium", "hard", "extreme"};

Path snu_list(const Path& root, const std::string& difficulty) { return root / ("test-" + difficulty + ".txt"); }

bool is_snu(const Path& root) {
  return std::any_of(snu_difficulties.begin(), snu_difficulties.end(),
                     [&](const auto& level) { return is_file(snu_list(root, level)); });
}

std::vector<std::string> snu_subsets(const DataSource& source) {
  std::vector<std::string> subsets = source.options;
  std::erase_if(subsets, [](const std::string& word) { return word == "val" || word == "test"; });
  if (!subsets.empty()) return subsets;
  std::copy_if(snu_difficulties.begin(), snu_difficulties.end(), std::back_inserter(subsets),
               [&](const std::string& level) { return is_file(snu_list(source.path, level)); });
  return subsets;
}

TripletSet open_snu(const DataSource& source, Selection /*selection*/) {
  return open_triplet_list(snu_list(source.path, source.options.at(0)));
}

bool is_middlebury(const Path& root) { return is_folder(root / "other-data"); }

TripletSet open_middlebury(const DataSource& source, Selection /*selection*/) {
  const Path& root = source.path;
  const std::vector<Path> scenes = subfolders_of(root / "other-gt-interp");
  TripletSet set = set_of_files("Middlebury", std::ssize(scenes), [=](int64_t index) {
    const Path frames = root / "other-data" / scenes.at(index).filename();
    return TripletFiles{{frames / "frame10.png", scenes.at(index) / "frame10i11.png", frames / "frame11.png"}};
  });
  set.protocol.zero_padded_to = {640, 480};
  return set;
}

DatasetInfo<TripletSet> published(const char* name, const char* expected, const std::vector<std::string>& options,
                                  bool (*recognise)(const Path&), TripletSet (*list)(const DataSource&, Selection),
                                  std::vector<std::string> (*subsets)(const DataSource&) = nullptr) {
  const auto open = [=](const DataSource& source, Split split) {
    const bool both = has_option(source, "trainval");
    TripletSet set =
        list(source, {both || split == Split::train,
                      both || split == Split::test || has_option(source, "val") || has_option(source, "test")});
    set.is_published = true;
    return set;
  };
  return {.name = name,
          .open = open,
          .validation = options.front() == "train" ? "test" : "",
          .options = options,
          .recognise = recognise,
          .expected = expected,
          .subsets = subsets};
}

}  // namespace

template <>
std::deque<DatasetInfo<TripletSet>> published_datasets() {
  const std::vector<std::string> splits{"train", "val", "test", "trainval"};
  return {published("vimeo", "tri_trainlist.txt and sequences/00001/0001/im1.png", splits, is_vimeo, open_vimeo),
          published("snu", "test-easy.txt", {"val", "test", "easy", "medium", "hard", "extreme"}, is_snu, open_snu,
                    snu_subsets),
          published("middlebury", "other-data/ and other-gt-interp/", {"val", "test"}, is_middlebury, open_middlebury),
          published("gopro", "GOPR0372_07_00/ or train/GOPR0372_07_00/", splits, is_gopro, open_gopro),
          published("ucf101", "1/frame_01_gt.png", {"val", "test"}, is_ucf101, open_ucf101)};
}

}  // namespace kinet
