#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/data/formats/flow_codec.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/pairs/layouts.h>
#include <kinet/data/sets/sample_list.h>
#include <kinet/data/synthetic/animation.h>

#include <algorithm>
#include <cmath>
#include <memory>

namespace kinet {
namespace {

/// A folder's images, by their names without the extension.
class ImagesByStem {
 public:
  explicit ImagesByStem(Listing listing) {
    std::erase_if(listing.files, has_flow_extension);  // PFM is also a format of pictures.
    files_ = images_of(listing);
    for (size_t i = 0; i < files_.size(); ++i) places_.emplace(files_[i].stem(), i);
  }

  bool has(const std::string& stem) const { return places_.contains(stem); }
  /// Empty if there is none.
  Path find(const std::string& stem, size_t later = 0) const {
    return has(stem) && places_.at(stem) + later < files_.size() ? files_[places_.at(stem) + later] : Path();
  }

 private:
  std::vector<Path> files_;
  std::map<std::string, size_t> places_;
};

PairFiles pair_of(const Path& flow, const ImagesByStem& images) {
  const std::string stem = flow.stem();
  const std::string prefix = stem.substr(0, stem.ends_with("flow") ? stem.size() - 4 : stem.size());
  PairFiles pair{images.find(prefix + "img1"), images.find(prefix + "img2"), flow};
  if (images.has(stem) && pair[0].empty()) pair = {images.find(stem), images.find(stem, 1), flow};
  if (pair[0].empty() || pair[1].empty()) {
    fail("cannot find the two frames of ", flow.string(),
         ". Name the files NAME_img1, NAME_img2 and NAME_flow, or name each flow as its first frame, or give a list.");
  }
  return pair;
}

// The pairs that the flow files in and under `root` belong to, by their names.
std::vector<PairFiles> list_own_pairs(const Path& root) {
  std::vector<PairFiles> pairs;
  for_folders(root, [&](const Listing& listing) {
    std::optional<ImagesByStem> images;
    for (const Path& file : listing.files) {
      if (!has_flow_extension(file) && !file.native().ends_with("_flow.png")) continue;
      if (!images) images.emplace(listing);
      pairs.push_back(pair_of(file, *images));
    }
  });
  return pairs;
}

FlowPair read_pair(const PairFiles& files, float limit) {
  FlowPair pair{{read_image(files[0]), read_image(files[1])}, read_flow(files[2]), extension_of(files[2]) == ".png"};
  require_sample_size(files[1], pair.frames[1].size(), files[0], pair.frames[0].size());
  require_sample_size(files[2], pair.flow.size, files[0], pair.frames[0].size());
  forget_longer(pair.flow, std::nextafter(limit, 0.0F));
  return pair;
}

PairSet set_of_files(const char* layout, int64_t size, const std::function<PairFiles(int64_t)>& locate, float limit) {
  return {.layout = layout,
          .size = size,
          .files =
              [=](int64_t index) {
                const PairFiles files = locate(index);
                return std::vector<Path>(files.begin(), files.end());
              },
          .read = [=](int64_t index, Random /*unused*/) { return read_pair(locate(index), limit); }};
}

PairSet open_list(const Path& path) {
  const auto list = std::make_shared<SampleList>(
      path, [](const SampleList::Fields& fields) { return fields.size() == 3; }, "a pair with its flow",
      "Write three paths: first frame, last frame and flow.");
  const auto locate = [=](int64_t index) {
    const SampleList::Fields fields = list->fields(index);
    return PairFiles{list->resolve(fields[0]), list->resolve(fields[1]), list->resolve(fields[2])};
  };
  return set_of_files("list", list->size(), locate, usual_flow_limit);
}

PairSet synthetic_pairs(const DataSource& source, bool for_training, Size size) {
  const auto draw = [make = scene_maker(source, for_training, size, Purpose::flow)](int64_t index, Random random) {
    const std::unique_ptr<Animation> scene = make(index, random);
    return FlowPair{{scene->draw(0), scene->draw(1)}, scene->flow(0, 1)};
  };
  return {.layout = "built-in scenes",
          .size = for_training ? scenes_per_epoch : test_scenes,
          .is_generated = true,
          .read = draw,
          .keeps_colours = true};
}

// Sintel's two passes share a flow file. But unrelated pairs may have equal flows, so its place counts too.
FramesOf fingerprints_of_pairs(const PairSet& set, const Path& root) {
  FramesOf of_files = fingerprints_of_files(set.files);
  if (!of_files || set.is_generated) return of_files;
  return [of_files, files = set.files, root](int64_t index) {
    std::vector<Fingerprint> frames = of_files(index);
    frames.back() ^= checksum(files(index).back().lexically_relative(root).native());
    return frames;
  };
}

// Its `read` may be a user's, and the loader trusts the sizes.
PairSet registered_pairs(const DatasetInfo<PairSet>& info, const DataSource& source, Split split) {
  PairSet set = open_dataset(info, source, split);
  set.name = source.label();
  set.key = info.name;
  if (!set.files) set.frames = fingerprints_of_places(info, source, split);
  if (!set.read) fail("the set ", info.name, " has no function to read a pair. Set its read.");
  set.read = [unchecked = set](int64_t index, Random random) {
    FlowPair pair = unchecked.read(index, random);
    const Size size = pair.flow.size;
    const int64_t pixels = int64_t{size.width} * size.height;
    if (pixels > 0 && pair.frames[0].size() == size && pair.frames[1].size() == size &&
        std::ssize(pair.flow.valid) == pixels && std::ssize(pair.flow.vectors) == 2 * pixels)
      return pair;
    fail(unchecked.describe(index), " has frames of ", pair.frames[0].size(), " and ", pair.frames[1].size(),
         ", and a flow of ", size, " with ", pair.flow.vectors.size() / 2, " vectors and ", pair.flow.valid.size(),
         " flags. Give them all one size.");
  };
  return set;
}

PairSet open_unnamed(const DataSource& source, Split split, Size scene_size) {
  const bool for_training = is_for_training(source, split);
  if (is_synthetic(source) || names_collages(source)) return synthetic_pairs(source, for_training, scene_size);
  const DatasetInfo<PairSet>* info = find_dataset<PairSet>(source);
  if (info != nullptr && !has_option(source, "homography")) return registered_pairs(*info, source, split);
  require_present(source);
  if (has_option(source, "homography")) {
    require_options(source, {"homography", "train", "val"});
    return open_homographies(source.path, for_training, scene_size);
  }
  PairSet set = is_file(source.path) ? open_list(source.path) : pairs_from_files(list_own_pairs(source.path));
  if (set.layout.empty()) set.layout = "folders of pairs";
  // A set of that name that has flow files of its own is taken as it is.
  const bool photographs = set.size == 0 && source.name == "homography";
  if (set.size > 0 || photographs)
    require_options(source, photographs ? std::vector<std::string>{"train", "val"} : std::vector<std::string>());
  return photographs ? open_homographies(source.path, for_training, scene_size) : set;
}

}  // namespace

std::string PairSet::describe(int64_t index) const {
  return files ? describe_files(files(index)) : text("scene ", index, " of ", name);
}

PairSet pairs_from_files(std::vector<PairFiles> pairs, float limit) {
  const auto all = std::make_shared<std::vector<PairFiles>>(std::move(pairs));
  return set_of_files(
      "", std::ssize(*all), [=](int64_t index) { return all->at(index); }, limit);
}

PairSet open_pairs(const DataSource& source, Split split, Size scene_size) {
  PairSet set = open_unnamed(source, split, scene_size);
  set.name = source.label();
  if (!set.frames) set.frames = fingerprints_of_pairs(set, source.path);
  if (set.size > 0) return set;
  const std::string own = set.is_generated ? "photographs"
                          : is_file(source.path)
                              ? "a line for each, with three paths"
                              : text("frames with flow files, or a published layout. For plain photographs, use ",
                                     option_or("data homography", "the set homography"), " ",
                                     option_or("root homography=DIR", "with that folder as its root"));
  refuse_empty("pairs for " + set.name, source, expected_contents<PairSet>(source, own));
}

std::string pair_layout_key(const DataSource& source) { return layout_key<PairSet>(source); }

std::optional<DataSource> held_out_pairs(const DataSource& source) {
  if ((is_synthetic(source) || names_collages(source)) && !has_option(source, "val") && !has_option(source, "test"))
    return test_scenes_of(source, "val");
  const std::optional<DataSource> rest = validation_part<PairSet>(source);
  return rest ? if_readable(*rest, [&] { check_pairs(open_pairs(*rest, Split::test, {}), false); }) : rest;
}

Size check_pairs(const PairSet& set, bool tolerant) {
  return check_samples(
      set.name, set.size, set.files, [&](int64_t index) { return set.read(index, Random(0)).flow.size; }, tolerant);
}

}  // namespace kinet
