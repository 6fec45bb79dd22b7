#include <kinet/core/base/error.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/formats/repeats.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/triplets/layouts.h>
#include <kinet/data/synthetic/animation.h>

#include <algorithm>

namespace kinet {
namespace {

Triplet read_triplet(const TripletFiles& files) {
  Triplet triplet{{read_image(files.frames[0]), read_image(files.frames[1]), read_image(files.frames[2])}, files.time};
  const auto require_size = [&](const Path& path, Size size) {
    require_sample_size(path, size, files.frames[0], triplet.frames[0].size());
  };
  for (const int i : {1, 2}) require_size(files.frames.at(i), triplet.frames.at(i).size());
  for (const Path& path : files.flows) {
    const FlowField& flow = triplet.flows.emplace_back(read_flow(path));
    require_size(path, flow.size);
    if (std::find(flow.valid.begin(), flow.valid.end(), 0) != flow.valid.end()) {
      fail(path.string(), " has unknown or non-finite vectors, but flow labels must be dense. Compute it again.");
    }
  }
  return triplet;
}

TripletSet synthetic_triplets(const DataSource& source, bool for_training, Size size) {
  const auto draw = [=, make = scene_maker(source, for_training, size)](int64_t index, Random random) {
    const std::unique_ptr<Animation> scene = make(index, random);
    const float time = !for_training || random.chance(0.5) ? 0.5F : random.uniform(0.05, 0.95);
    Triplet triplet{{scene->draw(0), scene->draw(time), scene->draw(1)}, time};
    if (for_training) triplet.flows = {scene->flow(time, 0), scene->flow(time, 1)};
    return triplet;
  };
  return {.layout = "built-in scenes",
          .size = for_training ? scenes_per_epoch : test_scenes,
          .has_flows = for_training,
          .is_synthetic = true,
          .any_time = for_training,
          .read = draw};
}

// Its `read` may be a user's, and the loader trusts the sizes.
TripletSet registered_triplets(const DatasetInfo<TripletSet>& info, const DataSource& source, Split split) {
  TripletSet set = open_dataset(info, source, split);
  if (!set.files) set.frames = fingerprints_of_places(info, source, split);
  if (!set.read) fail("the set ", info.name, " has no function to read a triplet. Set its read.");
  TripletSet unchecked = set;
  unchecked.name = source.label();
  set.read = [unchecked](int64_t index, Random random) {
    Triplet triplet = unchecked.read(index, random);
    const Size size = triplet.frames[0].size();
    const auto fits = [&](const FlowField& flow) {
      return flow.size == size && std::ssize(flow.vectors) == int64_t{2} * size.width * size.height &&
             flow.vectors.size() == 2 * flow.valid.size();
    };
    const std::vector<FlowField>& flows = triplet.flows;
    if (size.width > 0 && size.height > 0 && triplet.frames[1].size() == size && triplet.frames[2].size() == size &&
        (flows.empty() || (flows.size() == 2 && fits(flows[0]) && fits(flows[1]))))
      return triplet;
    fail(unchecked.describe(index), " has frames of ", size, ", ", triplet.frames[1].size(), " and ",
         triplet.frames[2].size(), ", and ", flows.size(), " flows. Give no flow or two, and give them all one size.");
  };
  return set;
}

uintmax_t bytes_of(const std::vector<Path>& files) {
  uintmax_t bytes = 0;
  for (const Path& file : files) bytes += is_file(file) ? std::filesystem::file_size(file) : 0;
  return bytes;
}

// Images beside videos are either their frames, which take more bytes than they do, or mere thumbnails.
TripletSet open_own(const Path& path) {
  const FootageReader& footage = footage_reader();
  const auto is_video = [&](const Path& file) { return footage.open != nullptr && footage.is_video(file); };
  if (!is_folder(path)) {
    const bool is_clip = is_video(path) || (footage.open != nullptr && footage.is_animation(path));
    return is_clip ? footage.open(path, {path}) : open_triplet_list(path);
  }
  std::vector<Path> videos;
  std::vector<std::vector<Path>> clips;
  for_folders(path, [&](const Listing& listing) {
    std::copy_if(listing.files.begin(), listing.files.end(), std::back_inserter(videos), is_video);
    if (std::vector<Path> images = images_of(listing); images.size() > 1) clips.push_back(std::move(images));
  });
  if (videos.empty()) return open_frame_folders(clips);
  uintmax_t image_bytes = 0;
  size_t images = 0;
  for (const std::vector<Path>& clip : clips) {
    image_bytes += clip.size() > 2 ? bytes_of(clip) : 0;
    images += clip.size() > 2 ? clip.size() : 0;
  }
  const bool takes_videos = bytes_of(videos) > image_bytes;
  TripletSet set = takes_videos ? footage.open(path, videos) : open_frame_folders(clips);
  if (images > 0)
    set.layout += text(", without the ", takes_videos ? text(images, " pictures") : text(videos.size(), " videos"),
                       " beside them");
  return set;
}

std::vector<TripletSet> open_unnamed(const DataSource& source, Split split, Size scene_size) {
  if (is_synthetic(source) || names_collages(source))
    return {synthetic_triplets(source, is_for_training(source, split), scene_size)};
  const DatasetInfo<TripletSet>* info = find_dataset<TripletSet>(source);
  std::vector<TripletSet> sets;
  if (info == nullptr) {
    require_present(source);
    require_options(source, {});
    sets = {open_own(source.path)};
  } else if (info->subsets != nullptr) {
    require_options(source, info->options);
    for (const std::string& subset : info->subsets(source))
      sets.emplace_back(registered_triplets(*info, {source.name, source.path, {subset}}, split)).name = subset;
  } else {
    sets = {registered_triplets(*info, source, split)};
  }
  if (std::any_of(sets.begin(), sets.end(), [](const TripletSet& set) { return set.size == 0; })) {
    refuse_empty(
        split == Split::train ? "training triplets" : "test triplets", source,
        expected_contents<TripletSet>(
            source,
            is_file(source.path)
                ? "a line for each, with three paths"
                : "three or more pictures that differ, directly or in a folder, or videos, or a published layout"));
  }
  return sets;
}

}  // namespace

FootageReader& footage_reader() {
  static FootageReader reader;
  return reader;
}

bool has_repeated_frame(const Triplet& triplet) {
  return is_repeat(triplet.frames[0], triplet.frames[1], still_image) ||
         is_repeat(triplet.frames[1], triplet.frames[2], still_image);
}

std::string TripletSet::describe(int64_t index) const {
  return files ? describe_files(files(index)) : text("scene ", index, " of ", name);
}

TripletSet set_of_files(std::string layout, int64_t size, const std::function<TripletFiles(int64_t)>& locate) {
  bool any_time = false;
  for (int64_t i = 0; i < std::min<int64_t>(size, 32) && !any_time; ++i) any_time = locate(i).time != 0.5F;
  return {.layout = std::move(layout),
          .size = size,
          .any_time = any_time,
          .files =
              [=](int64_t index) {
                const std::array<Path, 3> frames = locate(index).frames;
                return std::vector(frames.begin(), frames.end());
              },
          .read = [=](int64_t index, Random /*unused*/) { return read_triplet(locate(index)); }};
}

TripletSet triplets_from_files(std::vector<TripletFiles> triplets) {
  const auto all = std::make_shared<const std::vector<TripletFiles>>(std::move(triplets));
  TripletSet set = set_of_files("", std::ssize(*all), [=](int64_t index) { return all->at(index); });
  for (const TripletFiles& files : *all) {
    set.any_time = set.any_time || files.time != 0.5F;
    set.has_flows = set.has_flows || !files.flows.empty();
  }
  return set;
}

std::vector<TripletSet> open_triplets(const DataSource& source, Split split, Size scene_size) {
  std::vector<TripletSet> sets = open_unnamed(source, split, scene_size);
  for (TripletSet& set : sets) {
    set.name = set.name.empty() ? source.label() : source.name + "-" + set.name;
    if (!set.frames) set.frames = fingerprints_of_files(set.files);
  }
  return sets;
}

std::optional<DataSource> held_out_triplets(const DataSource& source) {
  const auto trains = [](const std::string& option) { return option == "train" || option == "collage"; };
  const bool is_drawn = is_synthetic(source) || names_collages(source);
  if (is_drawn && !std::all_of(source.options.begin(), source.options.end(), trains)) return std::nullopt;
  const std::optional<DataSource> test =
      is_drawn ? test_scenes_of(source, "test") : validation_part<TripletSet>(source);
  return test ? if_readable(*test,
                            [&] {
                              check_triplets(open_triplets(*test, Split::test, {16, 16}).front(), false);
                            })
              : test;
}

std::string triplet_layout_key(const DataSource& source) { return layout_key<TripletSet>(source); }

Size check_triplets(const TripletSet& set, bool tolerant) {
  return check_samples(
      set.name, set.size, set.is_video ? nullptr : set.files,
      [&](int64_t index) { return set.read(index, Random(0)).frames[0].size(); }, tolerant);
}

}  // namespace kinet
