#include <fmt/core.h>
#include <kinet/apps/infer.h>
#include <kinet/apps/model_flags.h>
#include <kinet/data/image_codec.h>
#include <kinet/models/interpolator.h>
#include <kinet/train/deadline.h>

#include <iostream>

namespace kinet::apps {
namespace {

const Command command{
    .name = "infer",
    .purpose = "Makes the frame between two pictures, or the flow from one into the other. The weights decide which.",
    .usage = "--weights FILE (FIRST LAST | FOLDER) -o OUTPUT",
    .examples =
        "  infer --weights runs/ifrnet/weights.safetensors a.png b.png -o middle.png\n"
        "  infer --weights runs/ifrnet a.png b.png --time 0.25 --device cuda:1 -o quarter.jpg\n"
        "  infer --weights runs/ifrnet a4k.png b4k.png --scale 0.5 -o middle.png\n"
        "  infer --weights runs/rpknet a.png b.png -o flow.flo\n"
        "  infer --weights runs/rpknet frames/ --warm-start --format png --radius 20 -o pictures/\n"
        "  infer --weights runs/neuflow a.png b.png --time 0.5 -o carried.png\n",
    .groups = {{"Inference",
                {{"weights", "FILE", "A safetensors file, or the folder of a run"},
                 {"model", "NAME", "Refuse weights of any other model (default: recognise it)"},
                 {"o,output", "PATH", "A picture (.png, .jpg, .ppm, .bmp), a flow (.flo, .pfm, .npy), or a folder"},
                 {"time", "T",
                  "From 0 at the first picture to 1 at the last (default 0.5). With a flow model, the first picture is "
                  "carried there"},
                 {"scale", "S",
                  "For interpolation, estimate motion at this size: below 1 is faster, and follows larger motions"}}},
               {"Flow",
                {{"format", "NAME",
                  "For a folder: flo (the default), pfm, npy, png or jpg. kitti makes any .png KITTI's 16-bit flow"},
                 {"radius", "PIXELS",
                  "The length that a flow's picture shows at full saturation (default: the longest)"},
                 {"warm-start", nullptr, "In a folder, rpknet starts each pair from the flow of the one before"}}},
               flow_flags(),
               tracker_flags()},
    .takes_files = true};

void interpolate(const Arguments& arguments, const Weights& weights, const Computer& computer) try {
  const std::vector<std::string>& files = arguments.files;
  if (files.size() != 2)
    fail<UsageError>(weights.model->name, " takes two pictures, not a folder. Give FIRST and LAST.");
  refuse_flags(arguments, {"format", "radius", "warm-start"}, "for " + weights.model->name);
  weights.settle(apply_model_flags(arguments));
  const Path output = arguments.get("output", std::string());
  const float time = arguments.get("time", 0.5F);
  image_format_for(output);
  require_output(output, {files[0], files[1]});
  const Image first = read_image(files[0]);
  const Image last = read_image(files[1]);
  require_pair(files[0], first, files[1], last);
  const Interpolator model(weights, {.device = computer.device,
                                     .threads = computer.options.threads,
                                     .precision = computer.options.precision,
                                     .scale = arguments.get("scale", 1.0)});
  Stopwatch stopwatch;
  write_image(output, model.interpolate(first, last, time));
  std::cerr << fmt::format("Wrote {} ({}) in {:.2f} s, with {} on {}.\n", output.string(), text(first.size()),
                           stopwatch.lap(), model.model_name(), computer.description);
} catch (const OutOfMemory& error) {
  fail(error.what(), " Estimate motion at a smaller size, with --scale ", arguments.get("scale", 1.0) / 2,
       computer.device.is_cuda() ? ", or use --device cpu." : ".");
}

int infer(const Arguments& arguments) {
  const std::vector<std::string>& files = arguments.files;
  if (files.size() != 2 && (files.size() != 1 || is_file(files[0]))) {
    fail<UsageError>("give two pictures or a folder, as in: infer --weights W a.png b.png -o middle.png");
  }
  arguments.required("output", "what to write, as in -o middle.png");
  const Path path = arguments.required("weights", "a safetensors file or a run's folder; `make demo` trains one");
  const Computer computer = choose_computer(arguments);
  const Weights weights = read_weights(path, arguments.get("model", std::string()));
  bind_thread(computer.device);
  (weights.model->task == TaskKind::flow ? infer_flow : interpolate)(arguments, weights, computer);
  return 0;
}

}  // namespace

void require_pair(const Path& first_file, const Image& first, const Path& last_file, const Image& last) {
  if (first.size() == last.size()) return;
  fail("the frames differ in size: ", first_file.string(), " is ", first.size(), " and ", last_file.string(), " is ",
       last.size(), ". Resize or crop one of them.");
}

void require_output(const Path& output, const std::vector<Path>& inputs) {
  for (const Path& input : inputs) {
    std::error_code absent;
    if (std::filesystem::equivalent(input, output, absent)) {
      fail<UsageError>("the output would overwrite the input ", input.string(), ". Give -o another name.");
    }
  }
  require_writable(output);
}

void refuse_flags(const Arguments& arguments, const std::vector<std::string>& flags, const std::string& where) {
  for (const std::string& flag : flags) {
    if (arguments.has(flag)) fail<UsageError>("--", flag, " means nothing ", where, ". Leave it out.");
  }
}

}  // namespace kinet::apps

int main(int argc, char** argv) {
  return kinet::apps::run_command(argc, argv, kinet::apps::command, kinet::apps::infer);
}
