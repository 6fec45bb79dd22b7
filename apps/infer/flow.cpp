#include <kinet/apps/infer/inference.h>
#include <kinet/data/formats/flow_codec.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/inference/flow_estimator.h>

#include <set>

namespace kinet::apps {
namespace {

bool wants_kitti(const Arguments& arguments) { return arguments.get("format", std::string()) == "kitti"; }

// Of the files that will be written. A video counts as pictures.
std::string extension_for(const Inference& run) {
  const Arguments& arguments = run.arguments;
  if (run.writes_video() && run.input.kind != InputSequence::pair) return ".png";
  const std::string format =
      arguments.get<std::string>("format", arguments.has("time") || arguments.get("occlusion", false) ? "png" : "flo");
  if (!std::set<std::string>{"flo", "pfm", "npy", "kitti", "png", "jpg", "ppm", "bmp"}.contains(format)) {
    fail<UsageError>("--format cannot be '", format, "'. Give flo, pfm, npy, kitti, png or jpg.");
  }
  std::string extension = wants_kitti(arguments) ? ".png" : "." + format;
  if (run.input.kind != InputSequence::pair) return extension;
  if (arguments.has("format") && extension_of(run.output) != extension) {
    fail<UsageError>("--format and ", run.output.string(), " disagree. End the name in ", extension, ".");
  }
  if (!has_flow_extension(run.output) && !has_image_extension(run.output)) {
    fail<UsageError>("cannot tell what to write to ", run.output.string(),
                     ". End the name in .flo, .pfm or .npy, or in .png for a picture.");
  }
  return extension_of(run.output);
}

// Nothing for the first frame of a sequence.
std::optional<FlowField> flow_of(Inference& run, FlowEstimator& model, const SharedFrame& first,
                                 const SharedFrame& last) {
  if (!run.arguments.get("backward", false)) return model.next(run.view(*last));
  return first ? std::optional(model.estimate(run.view(*last), run.view(*first))) : std::nullopt;
}

void write_masks(Inference& run, FlowEstimator& model, FrameSink& sink) {
  run.refuse_flags({"time", "radius"}, "with --occlusion");
  Image mask;
  SharedFrame first = run.next_frame();
  for (SharedFrame last; (last = run.next_frame()); first = last) {
    std::array views{run.view(*first), run.view(*last)};
    if (run.arguments.get("backward", false)) std::swap(views[0], views[1]);
    const FlowField there = model.estimate(views[0], views[1]);
    mask = occlusion_mask(there, model.estimate(views[1], views[0]));
    if (sink.video() != nullptr) mask = to_rgb(mask);
    sink.add(run.name_for(*first), lasting_until(*first, *last), mask);
  }
  if (sink.video() != nullptr && sink.count() > 0) sink.add("", first->moment, mask);
}

void write_numbers(Inference& run, FlowEstimator& model, FrameSink& sink) {
  run.refuse_flags({"time", "radius"}, "when the flow itself is written");
  for (SharedFrame first, last; (last = run.next_frame()); first = last) {
    std::optional<FlowField> flow = flow_of(run, model, first, last);
    if (!flow) continue;
    sink.add_file(run.name_for(*first), [&console = run.console, flow = std::move(*flow)](const Path& file) {
      if (const int64_t clamped = write_flow(file, flow)) {
        console.notice(
            text("Clamped ", clamped, " values of ", file.filename().string(), " to KITTI's limit of 512 pixels."));
      }
    });
  }
}

void write_colours(Inference& run, FlowEstimator& model, FrameSink& sink) {
  auto radius = run.arguments.get("radius", std::optional<float>());
  Image picture;
  SharedFrame first;
  for (SharedFrame last; (last = run.next_frame()); first = last) {
    const Size size = last->size();
    // With each frame's own radius, a still one would show amplified noise.
    if (sink.video() != nullptr && !radius) radius = static_cast<float>(std::max(size.width, size.height)) / 40;
    const std::optional<FlowField> flow = flow_of(run, model, first, last);
    if (!flow) continue;
    picture = colour_flow(*flow, radius);
    sink.add(run.name_for(*first), lasting_until(*first, *last), picture);
  }
  if (sink.video() != nullptr && sink.count() > 0) sink.add("", first->moment, picture);  // The video keeps its length.
}

void write_carried(Inference& run, FlowEstimator& model, FrameSink& sink) {
  run.refuse_flags({"radius", "backward"}, "with --time");
  SharedFrame first = run.next_frame();
  for (SharedFrame last; (last = run.next_frame()); first = last) {
    sink.add(run.name_for(*first), lasting_until(*first, *last),
             model.carry(run.view(*first), run.view(*last), run.arguments.get("time", 0.0F)));
  }
  if (sink.video() != nullptr) sink.add("", first->moment, [first] { return first; });
}

}  // namespace

void infer_flow(Inference& run) try {
  const std::string extension = extension_for(run);
  const bool as_numbers = !run.writes_video() && (has_flow_extension("name" + extension) || wants_kitti(run.arguments));
  const bool carries = run.arguments.has("time");
  const bool masks = run.arguments.get("occlusion", false);
  if (masks && as_numbers) fail<UsageError>("an occlusion mask is a picture. Write it as .png.");
  if (masks || run.arguments.get("backward", false)) run.refuse_flags({"warm-start"}, "with --backward or --occlusion");
  FlowEstimator model(run.weights,
                      run.options(FlowEstimatorOptions{.warm_start = run.arguments.get("warm-start", false),
                                                       .scale = run.arguments.get("scale", 1.0),
                                                       .choose_scale = run.chooses_scale(),
                                                       .max_scale = run.max_scale()}));
  FrameSink& sink = run.input.kind == InputSequence::pair ? run.open_file()
                    : as_numbers                          ? run.open_folder(extension, {})
                                                          : run.open_pictures({.like_input = carries});
  run.announce(model.settings());
  const auto write = masks ? write_masks : as_numbers ? write_numbers : carries ? write_carried : write_colours;
  write(run, model, sink);
} catch (const OutOfMemory& error) {
  const bool all_pairs = run.arguments.get("corr-mode", std::string()) == "allpairs";
  fail(error.what(),
       all_pairs ? " Use --corr-mode local"
                 : text(" Give --scale ", run.arguments.get("scale", 1.0) / 2, " or smaller pictures"),
       run.chosen.device.is_cuda() ? ", or use --device cpu." : ".");
}

}  // namespace kinet::apps
