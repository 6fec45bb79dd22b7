#include <fmt/core.h>
#include <kinet/apps/infer.h>
#include <kinet/apps/model_flags.h>
#include <kinet/apps/progress.h>
#include <kinet/data/flow_codec.h>
#include <kinet/data/image_codec.h>
#include <kinet/models/flow_estimator.h>
#include <kinet/train/deadline.h>

#include <set>
#include <utility>

namespace kinet::apps {
namespace {

/// Consecutive frames, and a file for each pair of them.
struct Sequence {
  std::vector<Path> frames;
  std::vector<Path> outputs;
};

bool wants_kitti(const Arguments& arguments) { return arguments.get("format", std::string()) == "kitti"; }

std::string extension_for(const Arguments& arguments) {
  const std::string format = arguments.get<std::string>("format", arguments.has("time") ? "png" : "flo");
  if (!std::set<std::string>{"flo", "pfm", "npy", "kitti", "png", "jpg", "ppm", "bmp"}.contains(format)) {
    fail<UsageError>("--format cannot be '", format, "'. Give flo, pfm, npy, kitti, png or jpg.");
  }
  return wants_kitti(arguments) ? ".png" : "." + format;
}

Sequence list_sequence(const Arguments& arguments, const Path& output) {
  const std::string extension = extension_for(arguments);
  if (arguments.files.size() == 2) {
    if (arguments.has("format") && extension_of(output) != extension) {
      fail<UsageError>("--format and ", output.string(), " disagree. End the name in ", extension, ".");
    }
    return {{arguments.files[0], arguments.files[1]}, {output}};
  }
  const std::string& folder = arguments.files[0];
  Sequence sequence{pictures_of(list_folder(folder))};
  if (sequence.frames.size() < 2)
    fail(folder, " has ", sequence.frames.size(), " pictures. Give a folder with two or more.");
  if (!is_folder(output) && (has_flow_extension(output) || has_image_extension(output))) {
    fail<UsageError>("a folder of frames gives a file for each pair. Give -o a folder, and --format ",
                     extension_of(output).substr(1), ".");
  }
  std::error_code absent;
  if (has_image_extension("name" + extension) && std::filesystem::equivalent(folder, output, absent)) {
    fail<UsageError>("the pictures would go among the frames in ", folder, ". Give -o another folder.");
  }
  std::set<Path> taken;
  for (size_t i = 0; i + 1 < sequence.frames.size(); ++i) {
    sequence.outputs.push_back(output / sequence.frames[i].filename().replace_extension(extension));
    if (taken.insert(sequence.outputs.back()).second) continue;
    fail("two frames in ", folder, " would both give ", sequence.outputs.back().string(), ". Rename ",
         sequence.frames[i].string(), ".");
  }
  return sequence;
}

}  // namespace

void infer_flow(const Arguments& arguments, const Weights& weights, const Computer& computer) try {
  refuse_flags(arguments, {"scale"}, "for " + weights.model->name);
  const Path output = arguments.get("output", std::string());
  const auto [frames, outputs] = list_sequence(arguments, output);
  const bool as_numbers = has_flow_extension(outputs[0]) || wants_kitti(arguments);
  if (!as_numbers && !has_image_extension(outputs[0])) {
    fail<UsageError>("cannot tell what to write to ", output.string(),
                     ". End the name in .flo, .pfm or .npy, or in .png for a picture.");
  }
  if (as_numbers) refuse_flags(arguments, {"time", "radius"}, "when the flow itself is written");
  const auto time = arguments.get("time", std::optional<float>());
  const auto radius = arguments.get("radius", std::optional<float>());
  if (time) refuse_flags(arguments, {"radius"}, "with --time");
  FlowEstimator model(weights, {.device = computer.device,
                                .threads = computer.options.threads,
                                .precision = computer.options.precision,
                                .settings = apply_model_flags(arguments),
                                .warm_start = arguments.get("warm-start", false)});
  if (arguments.files.size() == 1) make_folder(output);
  require_output(outputs[0], frames);

  Console console;
  console.notice(text("Running ", model.model_name(), weights.model->describe(model.settings()), " on ",
                      computer.description, "."));
  Stopwatch stopwatch;
  Image last = read_image(frames[0]);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Image first = std::exchange(last, read_image(frames[i + 1]));
    require_pair(frames[i], first, frames[i + 1], last);
    if (!as_numbers) {
      write_image(outputs[i],
                  time ? model.carry(first, last, *time) : colour_flow(model.estimate(first, last), radius));
    } else if (const int64_t clamped = write_flow(outputs[i], model.estimate(first, last))) {
      console.notice(text("Clamped ", clamped, " values of ", outputs[i].string(), " to KITTI's limit of 512 pixels."));
    }
    console.progress(static_cast<double>(i + 1) / static_cast<double>(outputs.size()),
                     text("pair ", i + 1, "/", outputs.size()), i % 100 == 99);
  }
  console.finish();
  console.notice(fmt::format("Wrote {}{} ({}) in {:.2f} s.",
                             outputs.size() > 1 ? text(outputs.size(), " files to ") : "", output.string(),
                             text(last.size()), stopwatch.lap()));
} catch (const OutOfMemory& error) {
  const bool all_pairs = arguments.get("corr-mode", std::string()) == "allpairs";
  fail(error.what(), all_pairs ? " Use --corr-mode local" : " Give smaller pictures",
       computer.device.is_cuda() ? ", or use --device cpu." : ".");
}

}  // namespace kinet::apps
