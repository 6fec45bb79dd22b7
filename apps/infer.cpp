#include <fmt/core.h>
#include <kinet/apps/command.h>
#include <kinet/data/image_codec.h>
#include <kinet/models/interpolator.h>
#include <kinet/train/deadline.h>

#include <iostream>

namespace kinet::apps {
namespace {

const Command command{
    .name = "infer",
    .purpose = "Makes the frame between two pictures.",
    .usage = "--weights FILE FIRST LAST -o OUTPUT",
    .examples =
        "  infer --weights runs/ifrnet/weights.safetensors a.png b.png -o middle.png\n"
        "  infer --weights runs/ifrnet a.png b.png --time 0.25 --device cuda:1 -o quarter.jpg\n"
        "  infer --weights runs/ifrnet a4k.png b4k.png --scale 0.5 -o middle.png\n",
    .groups = {{"Interpolation",
                {{"weights", "FILE", "A safetensors file, or the folder of a run"},
                 {"model", "NAME", "Refuse weights of any other model (default: recognise it)"},
                 {"o,output", "FILE", "The picture to write: .png, .jpg, .ppm or .bmp"},
                 {"time", "T", "From 0 at the first picture to 1 at the last (default 0.5)"},
                 {"scale", "S", "Estimate motion at this size: below 1 is faster, and follows larger motions"}}}},
    .takes_files = true};

int infer(const Arguments& arguments) try {
  const std::vector<std::string>& files = arguments.files;
  if (files.size() != 2) {
    fail<UsageError>("give two pictures, not ", files.size(), ", as in: infer --weights W a.png b.png -o middle.png");
  }
  const Path output = arguments.required("output", "the picture to write, as in -o middle.png");
  const Path weights = arguments.required("weights", "a safetensors file or a run's folder; `make demo` trains one");
  const float time = arguments.get("time", 0.5F);
  const double scale = arguments.get("scale", 1.0);
  image_format_for(output);
  for (const std::string& input : files) {
    std::error_code absent;
    if (std::filesystem::equivalent(input, output, absent)) {
      fail<UsageError>("the output would overwrite the input ", input, ". Give -o another name.");
    }
  }
  const Computer computer = choose_computer(arguments);
  require_writable(output);

  const Image first = read_image(files[0]);
  const Image last = read_image(files[1]);
  if (first.size() != last.size()) {
    fail("the frames differ in size: ", files[0], " is ", first.size(), " and ", files[1], " is ", last.size(),
         ". Resize or crop one of them.");
  }
  bind_thread(computer.device);
  const Interpolator model(weights, {.device = computer.device,
                                     .threads = computer.options.threads,
                                     .precision = computer.options.precision,
                                     .scale = scale,
                                     .model = arguments.get("model", std::string())});
  Stopwatch stopwatch;
  write_image(output, model.interpolate(first, last, time));
  std::cerr << fmt::format("Wrote {} ({}) in {:.2f} s, with {} on {}.\n", output.string(), text(first.size()),
                           stopwatch.lap(), model.model_name(), computer.description);
  return 0;
} catch (const OutOfMemory& error) {
  fail(error.what(), " Estimate motion at a smaller size, with --scale ", arguments.get("scale", 1.0) / 2,
       choose_computer(arguments).device.is_cuda() ? ", or use --device cpu." : ".");
}

}  // namespace
}  // namespace kinet::apps

int main(int argc, char** argv) {
  return kinet::apps::run_command(argc, argv, kinet::apps::command, kinet::apps::infer);
}
