// Files, images, flow, tracks, data sets and the loader.
#include "program.h"

#include <cerrno>
#include <fstream>

namespace compatibility {
namespace {

using namespace kinet;

void use_files(const Path& folder) {
  const Path path = folder / "inner/Notes.TXT";
  make_folder(path.parent_path());
  std::ofstream(path) << "one\ntwo";
  check(read_file(path) == "one\ntwo" && MappedFile(path).bytes() == "one\ntwo" && read_lines(path).at(1) == "two");
  check(is_file(path) && is_folder(folder) && extension_of(path) == ".txt" && natural_less("frame2", "frame10"));
  const Listing listing = list_folder(folder);
  check(listing.files.empty() && listing.folders == std::vector{inside(folder, "inner")});
  size_t files = 0;
  for_folders(folder, [&](const Listing& each) { files += each.files.size(); });
  check(files == 1 && naming_file(path, [] { return 3; }) == 3);
  check(throws<Error>([&] { cannot("read", path, ENOENT); }));
}

void use_tensor_files(const Path& folder) {
  const Path path = folder / "tensors.safetensors";
  write_safetensors(path, {.tensors = {{"x", full({2}, 3)}}, .metadata = {{"epoch", "4"}}});
  const std::string bytes = read_file(path);
  check(is_safetensors(bytes));
  for (const TensorFile& file : {read_safetensors(path), decode_safetensors(bytes), read_tensor_file(path),
                                 decode_tensor_file(bytes, Contents::weights)})
    check(all_near(file.tensors.at("x"), 3) && file.metadata.at("epoch") == "4");
  if (never) read_tensor_file(path, Contents::optimizer);
}

void use_images(const Path& folder) {
  Image image({4, 2}, 1, 8);
  image.set_level(1, image.white());
  check(image.size() == Size{4, 2} && image.channels() == 1 && image.bits() == 8 && image.byte_count() == 8);
  check(image.level(1) == 255 && image.colour(1, 0, 2) == 255 && image.data() == std::as_const(image).data());
  write_image(folder / "image.png", image);
  check(read_image(folder / "image.png") == image && image != Image());
  check(to_rgb(image, 16).white() == 65535 && to_image(to_tensor(image, Stream()), 8) == to_rgb(image));
  std::array<float, 24> colours{};
  copy_colours(image, colours.data());
  check(colours[3] == 1);

  int channels = 0;
  for (const PixelOrder order :
       {PixelOrder::grey, PixelOrder::grey_alpha, PixelOrder::rgb, PixelOrder::bgr, PixelOrder::rgba, PixelOrder::bgra})
    channels += channels_of(order);
  check(channels == 17);
  const MutableImageView own{.data = image.data(),
                             .size = image.size(),
                             .stride = 4,
                             .order = PixelOrder::grey,
                             .type = DType::uint8,
                             .device = Device::cpu(),
                             .stream = std::nullopt};
  for (const ImageView& view : std::vector<ImageView>{image, image.view(), own}) {
    check(view.data == image.data() && view.size == image.size() && view.stride % 4 == 0 && !view.stream);
    check(view.order == PixelOrder::grey && view.type == DType::uint8 && view.device == Device::cpu());
  }
}

void use_flow(const Path& folder) {
  FlowField flow = to_flow(full({2, 3, 2}, 1.5));
  flow.forget(0);
  check(write_flow(folder / "flow.flo", flow) == 0);
  const FlowField read = read_flow(folder / "flow.flo");
  check(read.size == Size{3, 2} && read.vectors.back() == 1.5 && read.valid == flow.valid && read.valid[0] == 0);
  check(colour_flow(FlowField({3, 2}), 1).size() == read.size && FlowField().vectors.empty());
}

void use_tracks(const Path& folder) {
  const Box box{.left = 1, .top = 2, .right = 5, .bottom = 8};
  check(box.width() == 4 && box.height() == 6 && box.area() == 24);
  const Track track{.id = 1, .category = 1, .score = 0.5, .box = box, .coasting = false};
  const Tracks tracks{{track}};
  std::ofstream(folder / "tracks.txt") << encode_tracks(tracks, TrackFormat::mot);
  const Track read = read_mot_tracks(folder / "tracks.txt").at(0).at(0);
  check(read.id == 1 && read.box == box && tracks[0][0] == track);
  check(!encode_tracks(tracks, TrackFormat::json).empty());
  check(encode_tracks(tracks, TrackFormat::kitti, {"Car"}).find("Car") != std::string::npos);
  check(draw_tracks(Image({16, 16}), tracks[0]) != Image({16, 16}));
}

void use_data_sets() {
  const Roots roots = parse_roots({"mine=/data/mine"});
  const DataSource source{.name = "mine", .path = "/data/mine", .options = {"test"}, .repeats = 3};
  check(parse_mix("3*mine-test", roots) == std::vector{source} && source.label() == "mine-test");
  check(Split::train != Split::test);

  Mix mix;
  mix.add(std::make_shared<NoisyRamps>(), 2);
  check(mix.size() == 24 && mix.shapes().size() == 2 && mix.order(1, 0).size() == 24 && mix.describe(0) == "ramp 0");
  std::vector<float> noisy(16);
  std::vector<float> clean(16);
  const SampleKey key{.epoch = 0, .index = 5};
  mix.draw(1, key, {{"noisy", noisy.data()}, {"clean", clean.data()}});
  check(draw_alone(mix, 1, key).at("noisy").to_vector() == noisy);

  const LoaderOptions options{.batch_size = 4,
                              .first = 0,
                              .count = 4,
                              .seed = 1,
                              .start = DataPosition{.epoch = 1, .offset = 4},
                              .workers = 1,
                              .queue_bytes = 0,
                              .skip_bad = false};
  Loader loader(mix, options, Stream());
  const WaitCallback on_wait = [](const std::string& /*awaited*/) {};
  const LoadedBatch batch = loader.next(on_wait);
  check(batch.tensors.at("clean").size(0) == 4 && batch.samples.at(0).index == mix.order(1, 1)[4]);
  check(batch.skipped.empty() && batch.next.offset == 8 && loader.queue_bytes() > 0 && loader.workers() == 1);
}

}  // namespace

void use_data(const Path& scratch) {
  use_files(scratch / "files");
  use_tensor_files(scratch);
  use_images(scratch);
  use_flow(scratch);
  use_tracks(scratch);
  use_data_sets();
}

}  // namespace compatibility
