#include <fmt/format.h>
#include <kinet/apps/entries.h>
#include <kinet/apps/model_flags.h>
#include <kinet/apps/progress.h>
#include <kinet/apps/signals.h>
#include <kinet/autograd/copy.h>
#include <kinet/data/files/ownership.h>
#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/inference/weights/weights.h>

#include <kinet/apps/fetch_weights.h>
#include <kinet/data/formats/tensors/torch_checkpoint.h>
#include <algorithm>
#include <iostream>
#include <numeric>
#include <set>

namespace kinet::apps {
namespace {

const Command command{
    .name = "convert",
    .purpose =
        "Lists the tensors of a checkpoint, or converts it to safetensors or for PyTorch. No code in the file is run.",
    .usage = "FILE [-o OUTPUT]",
    .examples =
        "  # List a checkpoint, and say which model it is for.\n"
        "  convert kitti_half.pth\n"
        "  # Convert it.\n"
        "  convert IFRNet_GoPro.pth -o ifrnet.safetensors\n"
        "  # Write a run's weights for PTLFlow.\n"
        "  convert runs/rpknet -o tuned.ckpt\n"
        "  # Halve the size of a run's weights.\n"
        "  convert runs/ifrnet-s --dtype float16 -o small.safetensors\n"
        "  # Store settings with the weights, so that infer needs no flags for them.\n"
        "  convert mot17_half.pth --input-size 960x544 --class-names person -o mot.safetensors\n",
    .groups =
        {{"Conversion",
          {{"o,output", "FILE",
            "The file to write: .safetensors, or .pth, .pt or .ckpt for PyTorch (default: only list the tensors)"},
           {"dtype", "NAME",
            "The type of floating-point tensors: float32, float16, bfloat16 or keep (default: float32)"},
           {"model", "NAME", "The model whose weights these are, if they fit several", rare},
           {"optimizer", nullptr, "Read the optimiser's state instead of the weights", rare}}}},
    .model_flags = ModelFlags::stored,
    .takes_files = true};

// Names come from the file, and must not reach a terminal as commands.
std::string printable(std::string word) {
  std::replace_if(
      word.begin(), word.end(), [](unsigned char c) { return c < ' ' || c == 127; }, '?');
  return word;
}

void list(const TensorFile& file, const std::optional<Weights>& weights) {
  size_t width = 0;
  for (const auto& entry : file.tensors) width = std::max(width, std::min<size_t>(entry.first.size(), 80));
  int64_t count = 0;
  for (const auto& [name, tensor] : file.tensors) {
    std::vector<double> values(tensor.numel());
    tensor.copy_to_host(values.data(), DType::float64);
    count += tensor.numel();
    std::cout << fmt::format("{:{}}  {:8}  {:20}  sum {:.6f}\n", printable(name), width, text(tensor.dtype()),
                             text(tensor.shape()), std::accumulate(values.begin(), values.end(), 0.0));
  }
  for (const auto& [key, value] : file.metadata) std::cout << printable(text(key, " = ", value.substr(0, 200))) << "\n";
  std::cout << file.tensors.size() << " tensors, " << count
            << " values: " << (weights ? text("weights of ", weights->model->name) : "none of kinet's models") << "\n";
}

void change_types(TensorFile& file, const std::string& name, const Path& source) {
  const std::map<std::string, DType> types{
      {"float32", DType::float32}, {"float16", DType::float16}, {"bfloat16", DType::bfloat16}};
  if (name == "keep") return;
  if (!types.contains(name))
    fail<UsageError>("--dtype cannot be '", name, "'. Give float32, float16, bfloat16 or keep.");
  for (auto& [key, tensor] : file.tensors) {
    if (!is_floating(tensor.dtype()) || tensor.dtype() == types.at(name)) continue;
    const Tensor changed = cast(tensor, types.at(name));
    if (!all_finite(changed) && all_finite(tensor))
      fail(key, " of ", source.string(), " has values too large for ", name, ". Give another --dtype.");
    tensor = changed;
  }
}

void refuse_foreign_format(const Path& output) {
  static const std::set<std::string> foreign{".onnx",    ".npz",    ".npy", ".h5",   ".keras", ".pb",
                                             ".tflite",  ".engine", ".trt", ".plan", ".gguf",  ".pkl",
                                             ".mlmodel", ".param",  ".xml", ".json", ".zip"};
  if (foreign.contains(extension_of(output)))
    fail<UsageError>("cannot write ", output.string(),
                     ": kinet does not write that format. End the name in .safetensors, .pth, .pt or .ckpt.");
}

// PTLFlow and CenterTrack look for "state_dict", and IFRNet's authors do not.
void write_converted(const Path& output, const TensorFile& file, const std::optional<Weights>& weights) {
  const std::string extension = extension_of(output);
  if (extension != ".pth" && extension != ".pt" && extension != ".ckpt") return write_safetensors(output, file);
  const bool wrapped = extension == ".ckpt" || (weights && weights->model->task != TaskKind::interpolation);
  torch::write_checkpoint(output, file, wrapped ? torch::Wrapping::checkpoint : torch::Wrapping::none);
  if (weights && !wrapped)
    Console().notice(
        text(output.string(), " is a plain state_dict, which stores no settings. A .ckpt file keeps them."));
}

int convert(const Arguments& arguments) {
  const std::vector<std::string>& files = arguments.files;
  if (files.empty() || files.size() > (arguments.has("output") ? 1 : 2))
    fail<UsageError>("give one checkpoint, as in: convert model.pth -o model.safetensors");
  const Path source = weights_file(fetch_weights(files[0]));
  const OutputSpec destination{arguments.get("output", files.size() > 1 ? files[1] : "")};
  const Path& output = destination.path;
  if (files.size() > 1 && is_file(output))
    fail<UsageError>("give one checkpoint at a time. To replace ", output.string(), ", name it with -o.");
  note_input(source);
  if (!output.empty()) require_writable(destination);
  refuse_foreign_format(output);
  const ModelSettings given = apply_model_flags(arguments);
  if (output.empty() && (arguments.has("dtype") || !given.empty()))
    fail<UsageError>("--dtype and settings are for writing. Name a file with -o.");
  if (!output.empty()) remove_unfinished_on_signal(output);

  if (arguments.has("model")) find_model(arguments.required("model", ""));
  TensorFile file =
      read_tensor_file(source, arguments.get("optimizer", false) ? Contents::optimizer : Contents::weights);
  TensorFile unwrapped = file;
  const std::optional<Weights> weights = recognise_weights(unwrapped, source, arguments.get("model", std::string()));
  if (weights && !output.empty() && unwrapped.tensors.size() < file.tensors.size()) Console().notice(weights->notice());
  if (weights && !output.empty()) file = unwrapped;
  if (output.empty()) {
    list(file, weights);
    return 0;
  }
  if (!weights && !given.empty())
    fail(source.string(), " fits none of kinet's models, so it can store no --", given.begin()->first,
         ". Leave that out.");
  change_types(file, arguments.get<std::string>("dtype", "float32"), source);
  file.metadata["format"] = "pt";
  if (weights) describe_weights(file, weights->model->name, weights->resolve(given));
  write_converted(output, file, weights);
  Console().notice(text("Wrote ", file.tensors.size(), " tensors", weights ? " of " + weights->model->name : "", " to ",
                        output.string(), "."));
  return 0;
}

}  // namespace

int start_convert(int argc, char** argv) { return run_command(argc, argv, command, convert); }

}  // namespace kinet::apps
