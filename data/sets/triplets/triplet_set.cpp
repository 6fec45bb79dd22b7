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

Selection select(const DataSource& source, const std::vector<std::string>& allowed, Split split) {
  require_options(source, allowed);
  Selection selection;
  for (const std::string& option : source.options) {
    const bool train = option.starts_with("train");
    const bool test = option.ends_with("val") || option == "test";
    selection.train = selection.train || train;
    selection.test = selection.test || test;
    if (!train && !test) selection.difficulties.push_back(option);
  }
  if (!selection.train && !selection.test) {
    selection.train = split == Split::train;
    selection.test = !selection.train;
  }
  return selection;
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
  if (source.path.empty() || names_collages(source))
    return {synthetic_triplets(source, is_for_training(source, split), scene_size)};
  require_present(source);
  const TripletLayout* layout = find_layout(triplet_layouts(), source);
  const Selection selection = select(source, layout != nullptr ? layout->options : std::vector<std::string>(), split);
  std::vector<TripletSet> sets =
      layout != nullptr ? layout->open(source.path, selection) : std::vector{open_own(source.path)};
  for (TripletSet& set : sets) set.is_published = set.is_published || layout != nullptr;
  if (std::any_of(sets.begin(), sets.end(), [](const TripletSet& set) { return set.size == 0; })) {
    refuse_empty(
        split == Split::train ? "training triplets" : "test triplets", source,
        expected_contents(
            triplet_layouts(), source,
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

std::vector<TripletSet> open_triplets(const DataSource& source, Split split, Size scene_size) {
  std::vector<TripletSet> sets = open_unnamed(source, split, scene_size);
  for (TripletSet& set : sets) {
    set.name = set.name.empty() ? source.label() : source.name + "-" + set.name;
    if (!set.frames) set.frames = fingerprints_of_files(set.files);
  }
  return sets;
}

std::optional<DataSource> held_out_triplets(const DataSource& source) {
  const bool is_drawn = source.path.empty() || names_collages(source);
  const DataSource test = is_drawn ? test_scenes_of(source, "test") : DataSource{source.name, source.path, {"test"}};
  const auto trains = [](const std::string& option) { return option == "train" || option == "collage"; };
  const TripletLayout* layout = find_layout(triplet_layouts(), source);
  const bool has_splits = is_drawn || (layout != nullptr && layout->options.front() == "train");
  if (!has_splits || !std::all_of(source.options.begin(), source.options.end(), trains)) return std::nullopt;
  return if_readable(test, [&] { check_triplets(open_triplets(test, Split::test, {16, 16}).front(), false); });
}

std::string triplet_layout_key(const DataSource& source) { return layout_key(triplet_layouts(), source); }

Size check_triplets(const TripletSet& set, bool tolerant) {
  return check_samples(
      set.name, set.size, set.is_video ? nullptr : set.files,
      [&](int64_t index) { return set.read(index, Random(0)).frames[0].size(); }, tolerant);
}

}  // namespace kinet
