#include <fmt/format.h>
#include <kinet/apps/infer/inference.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/inference/interpolation/video_interpolator.h>
#include <kinet/inference/video/device_pool.h>

namespace kinet::apps {
namespace {

InterpolatorOptions interpolator_options(Inference& run) {
  return run.options(InterpolatorOptions{.scale = run.arguments.get("scale", 1.0),
                                         .choose_scale = run.chooses_scale(),
                                         .keep_still = !run.arguments.get("plain", false),
                                         .max_scale = run.max_scale()});
}

Retiming retiming_of(const Arguments& arguments, Ratio input) {
  Retiming retiming = Retiming::from_options(input, ratio_of(arguments, "factor"), ratio_of(arguments, "fps"),
                                             ratio_of(arguments, "slow"));
  retiming.drop_duplicates = arguments.get("drop-duplicates", false);
  retiming.cubic_motion = !arguments.get("plain", false) && !arguments.get("straight", false);
  for (const double time : cuts_of(arguments)) retiming.cuts.push_back(time - excerpt_of(arguments).start);
  if (retiming.output_rate().numerator > INT32_MAX)
    fail<UsageError>("a video cannot store the rate ", retiming.output_rate(), ". Give a lower or rounder --factor.");
  return retiming;
}

// 60 from 29.97 is a thousandth off a whole factor, so hardly any frame of the output falls on one of the input's.
void suggest_factor(const Retiming& retiming, Console& console) {
  const double factor = retiming.output_rate().value() / retiming.input_rate.value();
  const double whole = std::round(factor);
  if (!retiming.rate || std::abs(factor / whole - 1) > 0.002 || std::abs(factor / whole - 1) < 1e-6) return;
  console.notice(fmt::format(
      "--fps {:.5g} remakes nearly every frame. --factor {} gives {:.5g}, keeps the originals, and is faster.",
      retiming.rate->value(), whole, whole * retiming.input_rate.value()));
}

void report_cuts(Inference& run, const std::vector<double>& cuts) {
  if (cuts.empty()) return;
  const double start = excerpt_of(run.arguments).start;
  std::string times;
  for (const double time : cuts) times += fmt::format("{}{:.3f}", times.empty() ? "" : ",", start + time);
  run.console.notice(text("Repeated a frame at ", cuts.size(), cuts.size() == 1 ? " scene cut" : " scene cuts",
                          ". To correct the list, edit and give: --cuts ", times));
}

std::optional<float> cut_threshold(Inference& run) {
  const Arguments& arguments = run.arguments;
  if (arguments.has("cuts")) run.refuse_flags({"scene-threshold", "no-scene-cuts"}, "with --cuts");
  if (arguments.has("cuts") || arguments.get("no-scene-cuts", false)) return std::nullopt;
  const float threshold = arguments.get("scene-threshold", default_scene_threshold);
  if (!(threshold > 0)) fail<UsageError>("--scene-threshold must be above 0. --no-scene-cuts switches it off.");
  return threshold;
}

void change_rate(Inference& run) {
  run.refuse_flags({"time"}, "when the rate changes");
  const std::optional<float> threshold = cut_threshold(run);
  const Retiming retiming = retiming_of(run.arguments, run.input_rate());
  DevicePool devices(run.weights, interpolator_options(run), run.chosen.all, threshold);
  devices.engine().require_room_for(run.frame_size());
  FrameSink& sink = run.open_pictures({true, retiming.output_rate(), retiming.slow.value(), true});
  run.announce(devices.engine().settings());
  suggest_factor(retiming, run.console);
  devices.run(
      retiming, [&] { return run.next_frame(); }, sink, [&](int64_t index) { return run.numbered(index); });
  report_cuts(run, devices.cuts());
}

void make_one_for_each_pair(Inference& run) {
  run.refuse_flags({"cuts", "scene-threshold", "no-scene-cuts", "drop-duplicates", "straight", "gpus"},
                   "without --factor, --fps or --slow");
  if (!run.arguments.has("start") && !run.arguments.has("duration"))
    run.refuse_flags({"input-fps"}, "without --factor, --fps or --slow");
  const float time = run.arguments.get("time", 0.5F);
  const bool one_picture = run.input.kind == InputSequence::pair;
  if (one_picture) {
    run.refuse_flags({"format", "resume"}, "for one picture");
    image_format_for(run.output);
  }
  const Interpolator model(run.weights, interpolator_options(run));
  FrameSink& sink = one_picture ? run.open_file() : run.open_pictures({.like_input = true, .resumable = true});
  run.announce(model.settings());
  for (SharedFrame first = run.next_frame(), last; (last = run.next_frame()); first = last) {
    if (sink.skip(run.name_for(*first), first->moment)) continue;
    Image made = image_for(first->layout, last->layout);
    model.interpolate(run.view(*first), run.view(*last), time, made.view());
    sink.add(run.name_for(*first), first->moment, made);
  }
}

}  // namespace

void infer_frames(Inference& run) try {
  const Arguments& given = run.arguments;
  const bool changes_rate = given.has("factor") || given.has("fps") || given.has("slow") || run.writes_video() ||
                            (run.input.kind == InputSequence::video && !given.has("time"));
  if (changes_rate) return change_rate(run);
  make_one_for_each_pair(run);
} catch (const OutOfMemory& error) {
  const bool forced = run.arguments.has("scale") || run.arguments.has("plain");
  fail(error.what(), " Estimate motion at a smaller size, with --scale ", run.arguments.get("scale", 1.0) / 2,
       forced ? " or with no such flag" : ", or give smaller frames",
       run.chosen.device.is_cuda() ? ", or use --device cpu." : ".");
}

}  // namespace kinet::apps
