#include <kinet/apps/chosen_weights.h>
#include <kinet/apps/entries.h>
#include <kinet/apps/infer/inference.h>
#include <kinet/apps/signals.h>
#include <kinet/data/formats/flow_codec.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/inference/interpolation/video_interpolator.h>

#include <algorithm>

namespace kinet::apps {
namespace {

const FlagGroup frame_flags{
    "Interpolation",
    {{"factor", "N", "Make N times as many frames, such as 4 or 2.5 (default for a video: 2)"},
     {"fps", "RATE", "Or make this even frame rate, such as 60, 59.94 or 60000/1001"},
     {"slow", "N", "Slow motion: make the video N times as long, at its own frame rate"},
     {"drop-duplicates", nullptr,
      "For animation, in which a drawing is held for 2 to 4 frames: move through all of them"},
     {"resume", nullptr,
      "Keep the work of a stopped job even if it ran for under ten seconds. The same command always goes on with it",
      rare},
     {"gpus", "N", "Share a video among N GPUs, or among those with these ids, as in 2,3"},
     {"straight", nullptr, "Make each new frame from its two neighbours alone, with straight paths", rare},
     {"cuts", "TIMES",
      "The scene cuts, in place of those that infer finds: the times at which shots begin, as in 2.5,1:04.2, or a file "
      "that lists them"},
     {"scene-threshold", "F",
      text("The share of the picture's detail that must change at a scene cut, across which the earlier frame is "
           "repeated (default: ",
           default_scene_threshold, ")"),
      rare},
     {"no-scene-cuts", nullptr, "Do not look for scene cuts, and interpolate between all frames", rare}}};

const FlagGroup motion_flags{
    "Flow",
    {{"radius", "PIXELS",
      "The length of motion that an image of flow shows at full saturation (default: the "
      "longest motion; in a video, 1/40 of its longer side)",
      rare},
     {"backward", nullptr, "Give the flow from the second image of each pair to the first"},
     {"occlusion", nullptr,
      "Give a mask instead of the flow, which is white where a pixel is hidden in the other image"},
     {"warm-start", nullptr, "Start each pair from the flow of the pair before it (rpknet)"}}};

const FlagGroup track_flags{
    "Tracking",
    {{"detections", "FILE",
      "Another detector's boxes, as in MOT's det.txt. Only an object near one of them may start a track", rare}}};

const Command command{
    .name = "infer",
    .purpose =
        "Interpolates frames, estimates optical flow or tracks objects, depending on the model that it is given.",
    .usage = "[--weights FILE] (FIRST LAST | FOLDER... | VIDEO... | -) -o OUTPUT",
    .examples =
        "  # Make the frame between two images, with the bundled weights.\n"
        "  infer a.png b.png -o middle.png\n"
        "  # Make a video smoother, with the authors' weights.\n"
        "  infer --weights IFRNet_GoPro.pth clip.mp4 --fps 60 -o smooth.mp4\n"
        "  # Try slow motion on five seconds of it.\n"
        "  infer clip.mp4 --start 1:30 --duration 5 --slow 4 -o slow.mp4\n"
        "  # Smooth several videos into a folder.\n"
        "  infer a.mp4 b.mov --factor 2 -o smooth/\n"
        "  # Work in a pipe.\n"
        "  ffmpeg -i clip.mp4 -f yuv4mpegpipe - | infer - --factor 4 -o - | ffplay -\n"
        "  # Estimate optical flow, as an image or as numbers.\n"
        "  infer --model rpknet a.png b.png -o flow.png\n"
        "  infer --weights rpknet-things.ckpt frames/ --warm-start -o flows/\n"
        "  # Track objects, into a file of boxes or drawn on the video.\n"
        "  infer --weights kitti_half.pth frames/ --threshold 0.4 --format kitti -o 0001.txt\n"
        "  infer --weights mot17_half.pth street.mp4 -o boxes.mp4\n",
    .groups =
        {{"Inference",
          {{"weights", "FILE",
            "A PyTorch checkpoint, a safetensors file, the folder of a training run, a published name such as "
            "rpknet-things, a URL or hf:OWNER/REPO/FILE (default: the bundled ifrnet-s, "
            "or rpknet for a flow file)"},
           {"model", "NAME",
            "Use this model's bundled weights. With --weights, refuse those of any other model (default: recognised "
            "from the weights)"},
           {"o,output", "PATH",
            "What to write: an image (.png, .jpg, .ppm, .bmp), a flow (.flo, .pfm, .npy), tracks (.json, .txt), a "
            "video, a folder, or - for Y4M on standard output"},
           {"format", "NAME",
            "The format of the files in an output folder: png, jpg, ppm or bmp, and for flow also flo, pfm, npy or "
            "kitti (default: png, and flo for flow). For tracks: json, mot or kitti (default: by the extension). With "
            "several inputs, also a video's container, such as mkv"},
           {"time", "T",
            "The time of the new frame, from 0 at the first image to 1 at the last (default: 0.5). A flow model moves "
            "the first image's pixels to that time"},
           {"scale", "S",
            "Estimate motion on frames resized by S. Below 1 is faster, and follows larger motions (default: chosen "
            "for each "
            "pair by its motion)"},
           {"preset", "NAME",
            "fast estimates motion at half the size or less, in bf16 on a CPU that has it, and encodes more quickly. A "
            "flow also gets fewer iterations, and is refined (default: quality)"},
           {"plain", nullptr,
            "Give the network's own result, as its authors' code does: choose no scale, spread no levels, hold nothing "
            "still, and keep paths straight",
            rare},
           no_graphs_flag()}},
         {"Video",
          {{"start", "TIME", "Begin at this time of the input, in seconds or as [H:]M:S"},
           {"duration", "TIME", "Take only so much of the input"},
           {"input-fps", "RATE", "The frame rate of images, or of a stream without times (default: 25)", rare},
           {"codec", "NAME",
            "FFmpeg's encoder, such as libx265, h264_nvenc or the lossless ffv1 (default: one that suits the container "
            "and that players take)"},
           {"crf", "N", "The encoder's quality, where lower is better (default: 17)"},
           {"encoder-option", "KEY=VALUE", "An option of the encoder itself, such as preset=slow. It may be repeated",
            rare}}},
         frame_flags,
         motion_flags,
         track_flags},
    .model_flags = ModelFlags::inference,
    .takes_files = true};

std::string model_that_writes(const Path& output) {
  if (extension_of(output) == ".json" || extension_of(output) == ".txt") return "dla";
  return has_flow_extension(output) ? "rpknet" : "ifrnet-s";
}

// Each of several inputs gets a result of its own name in the folder.
Path output_for(const InputSequence& input, const Path& folder, const Arguments& arguments, TaskKind task) {
  const Path name = std::filesystem::absolute(input.path / "name").lexically_normal().parent_path().filename();
  const std::string stem = folder / (input.kind == InputSequence::video ? name.stem() : name);
  const std::string format = arguments.get("format", std::string());
  if (is_video_name("name." + format)) return stem + "." + format;
  if (task == TaskKind::tracking && !has_image_extension("name." + format))
    return stem + (format.empty() || format == "json" ? ".json" : ".txt");
  const bool stays_video =
      task == TaskKind::interpolation && input.kind == InputSequence::video && format.empty() && !arguments.has("time");
  return stays_video ? stem + (is_video_name(name) ? name.extension().string() : ".mp4") : stem + "/";
}

void infer_one(Inference&& run, bool skips_finished) {
  const TaskKind task = run.weights.model->task;
  for (const auto& [kind, group] : {std::pair{TaskKind::interpolation, frame_flags},
                                    {TaskKind::flow, motion_flags},
                                    {TaskKind::tracking, track_flags}}) {
    for (const Flag& flag : kind == task ? std::vector<Flag>() : group.flags)
      run.refuse_flags({flag.name}, "for " + run.weights.model->name);
  }
  if (task == TaskKind::tracking)
    run.refuse_flags({"time", "scale", "preset", "plain"}, "for " + run.weights.model->name);
  if (skips_finished && run.is_done())
    return run.console.notice(text(run.output.string(), " is there already, from the same job, so it stays."));
  try {
    const auto infer_task = task == TaskKind::flow       ? infer_flow
                            : task == TaskKind::tracking ? infer_tracks
                                                         : infer_frames;
    infer_task(run);
    run.finish();
  } catch (...) {
    run.console.finish();
    throw;
  }
}

// One bad input does not stop the others.
int infer_several(const Arguments& arguments, const Weights& weights, const DeviceChoice& chosen,
                  const std::vector<InputSequence>& inputs, const Path& folder) {
  if (is_pipe(folder) || (!is_folder(folder) && (is_video_name(folder) || has_image_extension(folder) ||
                                                 model_that_writes(folder) != "ifrnet-s")))
    fail<UsageError>("there are ", inputs.size(), " inputs, and each gives a result of its own. Give -o a folder.");
  require_folder_name(folder);
  std::vector<Path> outputs;
  for (const InputSequence& input : inputs) {
    const Path output = output_for(input, folder, arguments, weights.model->task);
    if (std::find(outputs.begin(), outputs.end(), output) != outputs.end())
      fail<UsageError>("two inputs would both give ", output.string(), ". Rename ", input.path.string(),
                       ", or give it a call of its own.");
    outputs.push_back(output);
  }
  make_folder(folder);
  int status = 0;
  for (size_t i = 0; i < inputs.size() && status < 2; ++i) {
    try {
      infer_one(Inference(arguments, weights, chosen, inputs[i], {outputs[i], false}), true);
    } catch (const Error& error) {
      status = report(command.name, error);
    }
  }
  return status;
}

int infer(const Arguments& arguments) {
  const std::vector<InputSequence> inputs = inputs_of(arguments);
  const Path output = arguments.required("output", "what to write, as in -o middle.png");
  for (const std::string& file : arguments.files) note_input(file);
  remove_unfinished_on_signal(output);
  const DeviceChoice chosen =
      choose_device(arguments, Precision::fp16, is_fast(arguments) ? Precision::bf16 : Precision::fp32);
  const Weights weights = chosen_weights(
      arguments, arguments.has("backward") || arguments.has("occlusion") ? "rpknet" : model_that_writes(output));
  for (const std::string& line : notices_about(weights, arguments)) Console().notice(line);
  bind_thread(chosen.device);
  if (inputs.size() > 1) return infer_several(arguments, weights, chosen, inputs, output);
  infer_one(Inference(arguments, weights, chosen, inputs[0], {output}), false);
  return 0;
}

}  // namespace

int start_infer(int argc, char** argv) { return run_command(argc, argv, command, infer); }

}  // namespace kinet::apps
