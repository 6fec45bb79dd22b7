#include <fmt/format.h>
#include <kinet/apps/infer/inference.h>
#include <kinet/apps/model_flags.h>

namespace kinet::apps {

Inference::Inference(const Arguments& given, const Weights& read, const DeviceChoice& choice, InputSequence from,
                     OutputSpec to)
    : arguments(given),
      weights(read),
      chosen(choice),
      input(std::move(from)),
      output(std::move(to.path)),
      named_by_user_(to.named_by_user),
      pictures_(input.list_pictures(notice())) {
  const size_t needed = weights.model->task == TaskKind::tracking ? 1 : 2;
  if (input.kind == InputSequence::pictures && pictures_.size() < needed)
    fail(input.path.string(), " has ", pictures_.size(), " pictures. Give a folder with ", needed, " or more.");
  for (const Path& picture : pictures_) note_input(picture);
  if (input.kind == InputSequence::pair) refuse_flags({"start", "duration"}, "for two pictures");
  if (!writes_video() || is_y4m_name(output))
    refuse_flags({"codec", "crf", "encoder-option"}, "unless FFmpeg encodes the output");
}

ModelSettings Inference::given_settings() const {
  ModelSettings preset;
  for (const SettingRule& rule : weights.model->rules) {
    if (is_fast(arguments) && !rule.fast_value.empty()) preset[rule.name] = rule.fast_value;
  }
  return apply_model_flags(arguments, preset);
}

double Inference::max_scale() const {
  if (!is_fast(arguments)) return 1;
  refuse_flags({"scale", "plain"}, "with --preset fast");
  return 0.5;
}

Notice Inference::notice() {
  return [this](const std::string& line) { console.notice(line); };
}

void Inference::refuse_flags(const std::vector<std::string>& flags, const std::string& where) const {
  for (const std::string& flag : flags) {
    if (arguments.has(flag)) fail<UsageError>("--", flag, " means nothing ", where, ". Leave it out.");
  }
}

bool is_fast(const Arguments& arguments) {
  const std::string preset = lower_case(arguments.get("preset", std::string("quality")));
  if (preset != "fast" && preset != "quality") {
    fail<UsageError>("--preset cannot be '", preset,
                     "'. Give fast or quality. For the encoder's own, give --encoder-option preset=", preset, ".");
  }
  return preset == "fast";
}

std::unique_ptr<FrameSource> Inference::open_source(const Notice& notice) const {
  const Excerpt excerpt = excerpt_of(arguments);
  const std::optional<Ratio> rate = ratio_of(arguments, "input-fps");
  if (input.kind != InputSequence::video)
    return std::make_unique<FrameSource>(pictures_, rate.value_or(Ratio{25, 1}), excerpt, notice);
  return std::make_unique<FrameSource>(
      open_clip(input.path, {.yuv_only = is_y4m_name(output),
                             .start = excerpt.start,
                             .true_frames = weights.model->task == TaskKind::interpolation && !arguments.has("time"),
                             .rate = rate,
                             .threads = chosen.options.threads,
                             .host = Stream::staging(chosen.device),
                             .notice = notice}),
      excerpt);
}

FrameSource& Inference::source() {
  if (!source_) source_ = open_source(notice());
  return *source_;
}

Size Inference::frame_size() {
  if (size_ != Size()) return size_;
  if (const SharedFrame first = source().peek()) return size_ = first->size();
  const std::string name = input.path.string();
  if (!source().damage().empty()) fail("cannot read ", name, ": ", source().damage(), ". Give a whole video.");
  if (arguments.has("start"))
    fail(name, " has no frames from --start ", arguments.get("start", std::string()), " on. Give an earlier time.");
  fail(name, " has no frames. Give a video that has some.");
}

SharedFrame Inference::next_frame() {
  frame_size();
  SharedFrame frame = source().next();
  if (frame && heartbeat_ && input.kind != InputSequence::pair) show_progress(*frame);
  return frame;
}

void Inference::show_progress(const Frame& frame) {
  const double seconds = source().seconds();
  const double done = seconds > 0 ? std::min(frame.moment.time / seconds, 1.0) : 0;
  heartbeat_->advance(done,
                      text("frame ", frame.index + 1, seconds > 0 ? fmt::format(" ({:.0f}%)", 100 * done) : "",
                           pace_.describe(std::chrono::steady_clock::now(), frame.index, done)),
                      frame.index % 100 == 99);
}

ImageView Inference::view(const Frame& frame) {
  if (!frame.layout.is_video()) return frame.layout.view();
  if (!pixels_) pixels_.emplace(Stream::create(chosen.device, {chosen.options.threads}));
  if (pixels_->transfers().pending()) pixels_->transfers().wait();
  viewed_ = {viewed_[1], {}};
  viewed_[1] = pixels_->read(frame, frame.has_alpha());
  return Frame(viewed_[1]).layout.view();
}

void Inference::announce(const ModelSettings& settings) {
  console.notice(
      text("Running ", weights.model->name, weights.model->describe(settings), " on ", chosen.description, "."));
  heartbeat_.emplace(console);
  stopwatch_.lap();
}

void Inference::finish() {
  FrameSink& sink = sink_.value();
  const std::string damage = source().damage();
  if (sink.count() == 0)
    fail(input.path.string(), " has one frame only", damage.empty() ? "" : ", and then " + damage,
         ". Give two or more.");
  const int64_t stale = sink.finish();
  if (job_) job_->finish();
  if (!named_by_user_) mark_as_written(output, damage.empty() ? job_key() : "");
  heartbeat_.reset();
  if (input.kind != InputSequence::pair) console.progress(1, "done", false);
  console.finish();
  name_lost_tags();
  if (stale > 0)
    console.notice(text("Deleted ", stale, " more numbered files of an earlier job from ", output.string(), "."));
  if (sink.skipped() > 0)
    console.notice(text("The first ", sink.skipped(), " frames are those of the job that was stopped."));
  const std::string name = output == "-" ? "standard output" : output.string();
  console.notice(
      fmt::format("Wrote {}{} ({}) in {:.2f} s.",
                  sink.count() > 1 ? text(sink.count(), sink.video() != nullptr ? " frames to " : " files to ") : "",
                  name, text(size_), stopwatch_.lap()));
  if (!damage.empty()) {
    fail("cannot read all of ", input.path == "-" ? "standard input" : input.path.string(), ": ", damage,
         ". What could be decoded went into ", name, ". For the rest, get a whole copy of the video.");
  }
}

}  // namespace kinet::apps
