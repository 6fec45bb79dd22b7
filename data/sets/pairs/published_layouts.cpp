#include <fmt/format.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/pairs/layouts.h>

#include <algorithm>
#include <set>

// Each layout is listed by its flow files, and the frames are found by name, so a missing one is noticed.
namespace kinet {
namespace {

using Pairs = std::vector<PairFiles>;

// Those of `alternatives` that the source has as options, or all if it has none of them.
std::vector<std::string> options_among(const DataSource& source, const std::vector<std::string>& alternatives) {
  std::vector<std::string> given = alternatives;
  std::erase_if(given, [&](const std::string& word) { return !has_option(source, word); });
  return given.empty() ? alternatives : given;
}

std::vector<Path> files_in(const Path& folder, std::string_view ending) {
  std::vector<Path> files = list_folder(folder).files;
  std::erase_if(files, [&](const Path& file) { return !file.native().ends_with(ending); });
  return files;
}

// The number of `digits` digits that starts at `position` of the file's name; from its end if that is negative.
int number_in(const Path& file, int position, int digits) {
  const std::string name = file.filename();
  const int64_t first = position >= 0 ? position : std::ssize(name) + position;
  const auto number =
      first >= 0 && first < std::ssize(name) ? parse_number<int>(name.substr(first, digits)) : std::nullopt;
  if (!number) fail(file.string(), " is not named as this data set's files are. Rename it, or move it away.");
  return *number;
}

Path chairs_data(const Path& root) { return inside(inside(root, "FlyingChairs_release"), "data"); }

bool is_chairs(const Path& root) {
  const Path data = chairs_data(root);
  return is_file(data / "00001_img1.ppm") || (data.filename() == "data" && !files_in(data, "_img1.ppm").empty());
}

Pairs list_chairs(const Path& root, const DataSource& source) {
  constexpr const char* split_name = "FlyingChairs_train_val.txt";
  const Path data = chairs_data(root);
  std::vector<std::string> parts;
  for (const Path& folder : {data, data.parent_path(), root}) {
    if (is_file(folder / split_name)) parts = read_lines(folder / split_name);
  }
  if (parts.empty() && !takes_part(source, false)) {
    fail("the validation pairs of FlyingChairs are listed in ", (root / split_name).string(),
         ", which is missing. Download it from the data set's page.");
  }
  Pairs pairs;
  for (const Path& flow : files_in(data, "_flow.flo")) {
    const std::string name = flow.filename();
    const std::string stem = name.substr(0, name.rfind('_'));
    const int number = parse_number<int>(stem).value_or(0);
    if (!takes_part(source, number >= 1 && number <= std::ssize(parts) && parts[number - 1] == "2")) continue;
    pairs.push_back({data / (stem + "_img1.ppm"), data / (stem + "_img2.ppm"), flow});
  }
  return pairs;
}

bool is_things(const Path& root) { return is_folder(root / "optical_flow"); }

// The last file into the future has no partner, nor has the first into the past.
void list_things_scene(const Path& frames, const Path& flows, int step, Pairs& pairs) {
  const std::vector<Path> files = files_in(flows, ".pfm");
  for (size_t i = 0; i < files.size(); ++i) {
    const int number = number_in(files[i], -10, 4);
    const Path partner = frames / fmt::format("{:04}.png", number + step);
    if (i == (step > 0 ? files.size() - 1 : 0) && !is_file(partner)) continue;
    pairs.push_back({frames / fmt::format("{:04}.png", number), partner, files[i]});
  }
}

Pairs list_things(const Path& root, const DataSource& source) {
  Pairs pairs;
  for (const std::string& pass : options_among(source, {"clean", "final"})) {
    for (const std::string part : {"TRAIN", "TEST"}) {
      if (!takes_part(source, part == "TEST")) continue;
      for (const Path& letter : subfolders_of(root / "optical_flow" / part)) {
        for (const Path& scene : subfolders_of(letter)) {
          for (const std::string& camera : options_among(source, {"left", "right"})) {
            const Path frames =
                root / ("frames_" + pass + "pass") / part / letter.filename() / scene.filename() / camera;
            list_things_scene(frames, scene / "into_future" / camera, 1, pairs);
            if (has_option(source, "rev")) list_things_scene(frames, scene / "into_past" / camera, -1, pairs);
          }
        }
      }
    }
  }
  return pairs;
}

bool is_sintel(const Path& root) {
  return is_folder(inside(root, "training") / "flow") &&
         (is_folder(inside(root, "training") / "clean") || is_folder(inside(root, "training") / "final"));
}

// There is no official validation part. This one is PTLFlow's, as are KITTI's and HD1K's.
Pairs list_sintel(const Path& root, const DataSource& source) {
  static const std::set<Path> held_out{"ambush_2", "bamboo_2", "cave_2", "market_2", "shaman_2", "temple_2"};
  const Path training = inside(root, "training");
  Pairs pairs;
  for (const std::string& pass : options_among(source, {"clean", "final"})) {
    if (!has_option(source, pass) && !is_folder(training / pass)) continue;
    for (const Path& scene : subfolders_of(training / "flow")) {
      if (!takes_part(source, held_out.contains(scene.filename()))) continue;
      const auto frame = [&](int number) {
        return training / pass / scene.filename() / fmt::format("frame_{:04}.png", number);
      };
      for (const Path& flow : files_in(scene, ".flo"))
        pairs.push_back({frame(number_in(flow, 6, 4)), frame(number_in(flow, 6, 4) + 1), flow});
    }
  }
  return pairs;
}

// The folder itself, or one inside it for each year.
std::vector<Path> kitti_years(const Path& root) {
  std::vector<Path> found = subfolders_of(root);
  found.insert(found.begin(), root);
  for (Path& folder : found) folder = inside(folder, "training");
  std::erase_if(found, [](const Path& folder) {
    return !is_folder(folder / "flow_occ") || (!is_folder(folder / "image_2") && !is_folder(folder / "colored_0"));
  });
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

bool is_kitti(const Path& root) { return !kitti_years(root).empty(); }

Pairs list_kitti(const Path& root, const DataSource& source) {
  static const std::set<int> held_out_2012{0,   12,  15,  16,  17,  18,  24,  30,  38,  39,  42,  50,  54,
                                           59,  60,  61,  77,  78,  81,  89,  97,  101, 107, 121, 124, 142,
                                           145, 146, 152, 154, 155, 158, 159, 160, 164, 182, 183, 184, 190};
  static const std::set<int> held_out_2015{10,  11,  12,  25,  26,  30,  31,  40,  41,  42,  46,  52, 53,  72,
                                           73,  74,  75,  76,  80,  81,  85,  86,  95,  96,  97,  98, 104, 116,
                                           117, 120, 121, 126, 127, 153, 172, 175, 183, 184, 190, 199};
  const std::vector<std::string> years = options_among(source, {"2012", "2015"});
  Pairs pairs;
  for (const Path& training : kitti_years(root)) {
    const bool older = is_folder(training / "colored_0");
    if (std::find(years.begin(), years.end(), older ? "2012" : "2015") == years.end()) continue;
    const Path frames = training / (older ? "colored_0" : "image_2");
    for (const Path& flow : files_in(training / "flow_occ", "_10.png")) {
      const int number = number_in(flow, 0, 6);
      if (!takes_part(source, (older ? held_out_2012 : held_out_2015).contains(number))) continue;
      pairs.push_back({frames / flow.filename(), frames / fmt::format("{:06}_11.png", number), flow});
    }
  }
  return pairs;
}

bool is_hd1k(const Path& root) { return is_folder(root / "hd1k_flow_gt"); }

Pairs list_hd1k(const Path& root, const DataSource& source) {
  const std::vector<Path> flows = files_in(root / "hd1k_flow_gt/flow_occ", ".png");
  const Path frames = root / "hd1k_input/image_2";
  Pairs pairs;
  for (size_t i = 0; i < flows.size(); ++i) {
    const int sequence = number_in(flows[i], 0, 6);
    const Path next = frames / fmt::format("{:06}_{:04}.png", sequence, number_in(flows[i], 7, 4) + 1);
    const bool ends_sequence = i + 1 == flows.size() || number_in(flows[i + 1], 0, 6) != sequence;
    if (takes_part(source, sequence >= 30) && (!ends_sequence || is_file(next)))
      pairs.push_back({frames / flows[i].filename(), next, flows[i]});
  }
  return pairs;
}

std::vector<Path> autoflow_parts(const Path& root) {
  std::vector<Path> parts = subfolders_of(root);
  std::erase_if(parts, [](const Path& part) { return !part.filename().native().starts_with("static_40k_png_"); });
  return parts;
}

bool is_autoflow(const Path& root) { return !autoflow_parts(root).empty(); }

Pairs list_autoflow(const Path& root, const DataSource& /*source*/) {
  Pairs pairs;
  for (const Path& part : autoflow_parts(root)) {
    for (const Path& pair : subfolders_of(part))
      pairs.push_back({pair / "im0.png", pair / "im1.png", pair / "forward.flo"});
  }
  return pairs;
}

bool is_middlebury(const Path& root) { return is_folder(root / "other-data"); }

Pairs list_middlebury(const Path& root, const DataSource& /*source*/) {
  Pairs pairs;
  for (const Path& scene : subfolders_of(root / "other-gt-flow")) {
    const Path frames = root / "other-data" / scene.filename();
    pairs.push_back({frames / "frame10.png", frames / "frame11.png", scene / "flow10.flo"});
  }
  return pairs;
}

std::vector<std::string> splits_and(std::vector<std::string> others) {
  others.insert(others.begin(), {"train", "val", "trainval"});
  return others;
}

DatasetInfo<PairSet> published(const char* name, const char* title, const char* expected,
                               const std::vector<std::string>& options, float limit, bool (*recognise)(const Path&),
                               Pairs (*list)(const Path&, const DataSource&)) {
  const auto open = [=](const DataSource& source, Split /*split*/) {
    PairSet set = pairs_from_files(list(source.path, source), limit);
    set.layout = title;
    return set;
  };
  return {.name = name,
          .open = open,
          .validation = options.empty() ? "" : "val",
          .options = options,
          .recognise = recognise,
          .expected = expected,
          .whole_by_default = true};
}

}  // namespace

bool takes_part(const DataSource& source, bool validation) {
  return has_option(source, "trainval") || has_option(source, validation ? "val" : "train") ||
         !has_option(source, validation ? "train" : "val");
}

template <>
std::deque<DatasetInfo<PairSet>> published_datasets() {
  return {
      published("things", "FlyingThings3D", "frames_cleanpass/TRAIN/A/0000/left/0006.png and optical_flow/",
                splits_and({"clean", "final", "left", "right", "rev"}), 1000, is_things, list_things),
      published("sintel", "Sintel", "training/clean/SCENE/frame_0001.png and training/flow/SCENE/frame_0001.flo",
                splits_and({"clean", "final"}), 10000, is_sintel, list_sintel),
      published("hd1k", "HD1K", "hd1k_input/image_2/ and hd1k_flow_gt/flow_occ/", splits_and({}), 512, is_hd1k,
                list_hd1k),
      published("middlebury", "Middlebury", "other-data/SCENE/frame10.png and other-gt-flow/SCENE/flow10.flo", {},
                10000, is_middlebury, list_middlebury),
      published("chairs", "FlyingChairs", "data/00001_img1.ppm, 00001_img2.ppm and 00001_flow.flo", splits_and({}),
                10000, is_chairs, list_chairs),
      published("autoflow", "AutoFlow", "static_40k_png_1_of_4/table_0_batch_1/im0.png", {}, 10000, is_autoflow,
                list_autoflow),
      published("kitti", "KITTI", "training/flow_occ/000000_10.png, with training/image_2/ (2015) or colored_0/ (2012)",
                splits_and({"2012", "2015"}), 512, is_kitti, list_kitti)};
}

}  // namespace kinet
