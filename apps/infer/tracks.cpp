#include <kinet/apps/infer/inference.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/inference/tracker.h>

#include <cmath>

namespace kinet::apps {
namespace {

// Nothing if pictures are wanted.
std::optional<TrackFormat> text_format(const Inference& run) {
  const std::map<std::string, TrackFormat> formats{
      {"json", TrackFormat::json}, {"mot", TrackFormat::mot}, {"kitti", TrackFormat::kitti}};
  const std::string extension = is_folder(run.output) ? "" : extension_of(run.output);
  const std::string name = run.arguments.get<std::string>("format", extension == ".json"  ? "json"
                                                                    : extension == ".txt" ? "mot"
                                                                                          : "");
  if (formats.contains(name)) return formats.at(name);
  if (extension == ".json" || extension == ".txt")
    fail<UsageError>("--format cannot be '", name, "' here. Give json, mot or kitti.");
  if (!extension.empty() && !has_image_extension(run.output) && !run.writes_video()) {
    fail<UsageError>("cannot tell what to write to ", run.output.string(),
                     ". End the name in .json or .txt, or name a video or a folder.");
  }
  return std::nullopt;
}

void warn_of_cut(Inference& run, const Tracker& tracker, Size size) {
  const float lost =
      1 - tracker.field_of_view(size).area() / static_cast<float>(size.width) / static_cast<float>(size.height);
  if (lost < 0.05) return;
  run.console.notice(text("At an input size of ", tracker.settings().at("input-size"), ", ", std::lround(100 * lost),
                          "% of a ", size,
                          " frame is cut off. Give --fit whole, or an --input-size with the frames' shape."));
}

}  // namespace

void infer_tracks(Inference& run) try {
  const std::optional<TrackFormat> format = text_format(run);
  const bool one_picture = !format && run.input.kind == InputSequence::pair && has_image_extension(run.output);
  const bool supplied = run.arguments.has("detections");
  const Tracks detections = supplied ? read_mot_tracks(run.arguments.get("detections", std::string())) : Tracks();
  Tracker tracker(run.weights, run.options(TrackerOptions()));
  FrameSink& sink = format || one_picture ? run.open_file() : run.open_pictures({});
  run.announce(tracker.settings());

  // The rows of --detections count the frames of the whole input.
  const int64_t passed = std::llround(std::ceil(excerpt_of(run.arguments).start * run.input_rate().value() - 0.01));
  const auto pixels = std::make_shared<PixelIo>();  // For the sink's thread.
  Tracks all;
  for (SharedFrame frame = run.next_frame(), next; frame; frame = next) {
    if (frame->index == 0) warn_of_cut(run, tracker, frame->size());
    const int64_t row = passed + frame->index;
    const std::vector<Track> tracks =
        !supplied
            ? tracker.next(run.view(*frame))
            : tracker.next(run.view(*frame), row < std::ssize(detections) ? detections[row] : std::vector<Track>());
    next = run.next_frame();
    if (format) all.push_back(tracks);
    if (format || (one_picture && next)) continue;
    sink.add(run.name_for(*frame), next ? lasting_until(*frame, *next) : frame->moment,
             [=] { return std::make_shared<const Frame>(draw_tracks(pixels->to_image(*frame), tracks)); });
  }
  if (!format) return;
  sink.add_file("", [bytes = encode_tracks(all, *format, tracker.class_names())](const Path& file) {
    write_file(file, {bytes});
  });
} catch (const OutOfMemory& error) {
  fail(error.what(), " Give a smaller --input-size", run.chosen.device.is_cuda() ? ", or use --device cpu." : ".");
}

}  // namespace kinet::apps
