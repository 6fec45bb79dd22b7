#pragma once

#include <kinet/apps/infer/heartbeat.h>
#include <kinet/apps/infer/inputs.h>
#include <kinet/apps/infer/job.h>
#include <kinet/inference/video/frame_sink.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/train/distributed/deadline.h>

// `infer` for one input, once the weights have told which task it is.
namespace kinet::apps {

/// What the tasks share: the frames that come in, where results go, and what the user is told.
class Inference {
 public:
  /// How pictures are written.
  struct Pictures {
    bool like_input = false;    ///< A video keeps the input's format.
    std::optional<Ratio> rate;  ///< Set if the frames are not the input's. They are then numbered.
    double stretch = 1;         ///< Of the sound and the subtitles.
    bool resumable = false;
  };

  Inference(const Arguments& given, const Weights& read, const DeviceChoice& choice, InputSequence from, OutputSpec to);

  const Arguments& arguments;
  const Weights& weights;
  const DeviceChoice& chosen;
  const InputSequence input;
  const Path output;
  Console console;

  /// The options that every task class has.
  template <class Options>
  Options options(Options rest) {
    rest.device = chosen.device;
    rest.threads = chosen.options.threads;
    rest.precision = chosen.options.precision;
    rest.settings = given_settings();
    rest.graphs = !arguments.get("no-graphs", false);
    rest.widen_on_overflow = true;
    rest.notice = notice();
    return rest;
  }

  /// Throws if one of these flags was given, since it means nothing `where`.
  void refuse_flags(const std::vector<std::string>& flags, const std::string& where) const;
  bool chooses_scale() const { return !arguments.get("plain", false) && !arguments.has("scale"); }
  double max_scale() const;
  bool writes_video() const { return is_video_name(output) && !is_folder(output); }

  /// Null after the last.
  SharedFrame next_frame();
  Ratio input_rate() { return source().rate(); }
  Size frame_size();
  /// A frame as a task class takes it. The view is valid while the frame lives, and until the second call after this
  /// one.
  ImageView view(const Frame& frame);

  /// Whether the same job has already finished this output.
  bool is_done();

  // One of these opens the output.
  FrameSink& open_file();
  /// Its files will end in `extension`.
  FrameSink& open_folder(const std::string& extension, const Pictures& how);
  /// A video if `output` is named like one, else a folder.
  FrameSink& open_pictures(const Pictures& how);

  /// The name of a frame's result in a folder.
  std::string name_for(const Frame& frame) const;
  /// The name of a result in a folder, by its count from 0.
  std::string numbered(int64_t index) const;

  /// Says what runs, and starts the clock.
  void announce(const ModelSettings& settings);
  /// Puts the output in its place, and says so. Then throws if the input was damaged.
  void finish();

 private:
  ModelSettings given_settings() const;
  Notice notice();
  std::unique_ptr<FrameSource> open_source(const Notice& notice) const;
  FrameSource& source();
  void show_progress(const Frame& frame);
  bool reads_pipe() const { return input.kind == InputSequence::video && is_pipe(input.path); }
  const std::vector<std::string>& description();
  std::string job_key();
  Path start_job(const Pictures& how);
  VideoEncoding encoding_for(const Pictures& how);
  bool uses_alpha() const;
  VideoFormat format_for(const Pictures& how);
  /// Whether the results show the input's colours, so that its tags hold for them.
  bool shows_input() const { return weights.model->task != TaskKind::flow || arguments.has("time"); }
  FrameSink& with_tags(FrameSink& sink);
  void name_lost_tags();

  bool named_by_user_;
  std::vector<Path> pictures_;
  std::vector<std::string> description_;
  std::string extension_;
  bool numbers_files_ = false;
  Size size_;
  Stopwatch stopwatch_;
  Pace pace_;
  std::optional<PixelIo> pixels_;
  std::array<Tensor, 2> viewed_;  // What the last two results of `view` point at.
  std::optional<Heartbeat> heartbeat_;
  std::unique_ptr<FrameSource> source_;
  std::optional<ResumableJob> job_;
  std::optional<FrameSink> sink_;
};

/// Whether `--preset fast` was given.
bool is_fast(const Arguments& arguments);

/// Throws `UsageError` if `output` is named like a file, and is no folder yet.
void require_folder_name(const Path& output);

void infer_frames(Inference& run);
void infer_flow(Inference& run);
void infer_tracks(Inference& run);

}  // namespace kinet::apps
