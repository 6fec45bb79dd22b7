#include <fmt/format.h>
#include <kinet/apps/infer/inference.h>
#include <kinet/data/files/checksum.h>
#include <kinet/data/formats/flow_codec.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/inference/video/clip_tags.h>

#include <set>

// The part of `Inference` that opens the output.
namespace kinet::apps {
namespace {

std::string numbered_name(int64_t index, const std::string& extension) {
  return fmt::format("{:06}{}", index + 1, extension);
}

// Results are named after `pictures`, or without any, numbered.
OutputSpec folder_of_results(const Path& folder, const std::string& extension, const std::vector<Path>& pictures) {
  std::set<Path> names;
  for (const Path& picture : pictures) {
    const Path name = picture.stem().string() + extension;
    if (!names.insert(name).second)
      fail("two frames would both give ", (folder / name).string(), ". Rename ", picture.string(), ".");
  }
  const auto role_of = [names, extension](const Path& file) {
    const int64_t number = parse_number<int64_t>(file.stem().native()).value_or(0);
    if (names.empty() ? number > 0 && file.filename() == numbered_name(number - 1, extension)
                      : names.contains(file.filename()))
      return OutputSpec::result;
    const bool both_pictures = has_image_extension(file) && has_image_extension("name" + extension);
    return both_pictures || extension_of(file) == extension ? OutputSpec::similar : OutputSpec::unrelated;
  };
  return {.path = folder, .role_of = role_of, .deletes_other_results = pictures.empty()};
}

}  // namespace

void require_folder_name(const Path& output) {
  const std::string extension = extension_of(output);
  if (is_folder(output) || extension.find_first_not_of(".0123456789_-") == std::string::npos) return;
  if (has_flow_extension(output) || has_image_extension(output))
    fail<UsageError>("this gives a file for each frame. Give -o a folder, and --format ", extension.substr(1), ".");
  fail<UsageError>("cannot tell what to write to ", output.string(),
                   ". End the name in .mp4, .mkv, .mov, .webm, .gif or .y4m for a video, or in / for a folder.");
}

const std::vector<std::string>& Inference::description() {
  if (!description_.empty()) return description_;
  std::vector<Path> files = source().files();
  if (arguments.has("detections")) files.emplace_back(arguments.get("detections", std::string()));
  if (const Path cuts = arguments.get("cuts", std::string()); is_file(cuts)) files.push_back(cuts);
  return description_ = describe_job(arguments, weights.path, files);
}

std::string Inference::job_key() { return text(fingerprint(join(description(), "\n"))); }

bool Inference::is_done() { return !reads_pipe() && job_that_wrote(output) == job_key(); }

Path Inference::start_job(const Pictures& how) {
  if (!how.resumable || is_pipe(output) || reads_pipe()) {
    refuse_flags({"resume"}, "with a pipe");
    return {};
  }
  return job_.emplace(output, description(), arguments.get("resume", false), console).path();
}

FrameSink& Inference::with_tags(FrameSink& sink) {
  if (!shows_input()) return sink;
  frame_size();
  sink.set_tags(source().lasting_tags());
  return sink;
}

// A video is read back. Y4M holds no tags, and its writer says so of those of a video.
void Inference::name_lost_tags() {
  const FrameSink& sink = sink_.value();
  if (sink.video() != nullptr && !is_y4m_name(output) && !is_pipe(output))
    return name_lost_metadata(source().metadata(), output, output, notice());
  std::set<std::string> lost;
  if (sink.lost_tags()) {
    lost = *sink.lost_tags();
    lost.merge(source().tags().others);
  } else if (sink.video() != nullptr && shows_input() && (source().video() == nullptr || has_pages(input.path))) {
    lost = source().tags().names();
  }
  if (lost.empty()) return;
  console.notice(text("Of the input's tags and side data, ", output == "-" ? "Y4M" : output.string(),
                      " lacks: ", join(std::vector(lost.begin(), lost.end())), "."));
}

FrameSink& Inference::open_file() { return with_tags(sink_.emplace(OutputSpec{output, named_by_user_})); }

FrameSink& Inference::open_folder(const std::string& extension, const Pictures& how) {
  require_folder_name(output);
  extension_ = extension;
  numbers_files_ = how.rate || input.kind != InputSequence::pictures;
  const OutputSpec folder = folder_of_results(output, extension, numbers_files_ ? std::vector<Path>() : pictures_);
  require_writable(folder);
  frame_size();
  return with_tags(sink_.emplace(folder, start_job(how)));
}

VideoEncoding Inference::encoding_for(const Pictures& how) {
  const Excerpt excerpt = excerpt_of(arguments);
  const bool has_more =
      input.kind == InputSequence::video && !is_pipe(input.path) && !is_y4m_name(input.path) && !has_pages(input.path);
  VideoEncoding encoding{.source = has_more ? input.path : Path(),
                         .start = excerpt.start,
                         .duration = excerpt.duration,
                         .stretch = how.stretch,
                         .codec = arguments.get("codec", std::string()),
                         .quality = arguments.get("crf", std::optional<int>()),
                         .fast = is_fast(arguments),
                         .threads = chosen.options.threads,
                         .notice = notice()};
  if (const int quality = encoding.quality.value_or(0); quality < 0 || quality > 63)
    fail<UsageError>("--crf cannot be ", quality, ". Give 0 to 63.");
  for (const std::string& option : arguments.all("encoder-option")) {
    const size_t sign = option.find('=');
    if (sign == std::string::npos)
      fail<UsageError>("--encoder-option takes KEY=VALUE, as in preset=slow, not '", option, "'.");
    encoding.options[option.substr(0, sign)] = option.substr(sign + 1);
  }
  return encoding;
}

bool Inference::uses_alpha() const {
  const std::unique_ptr<FrameSource> frames = open_source([](const std::string&) {});
  const VideoFormat* video = frames->video();
  PixelIo pixels;
  while (const SharedFrame frame = frames->next()) {
    if (video != nullptr ? !video->is_opaque(frame->data)
                         : VideoFormat::of_images(pixels.to_image(*frame), {}, false).transparent)
      return true;
  }
  return false;
}

VideoFormat Inference::format_for(const Pictures& how) {
  const Size size = frame_size();
  const VideoFormat* given = source().video();
  VideoFormat format = !how.like_input ? VideoFormat::of_images(Image(size), {}, true)
                       : given != nullptr
                           ? *given
                           : VideoFormat::of_images(PixelIo().to_image(*source().peek()), {}, is_y4m_name(output));
  format.rate = how.rate.value_or(input_rate());
  if (given == nullptr && shows_input()) apply_tags(source().lasting_tags(), format);
  if (given != nullptr) format.pixel_aspect = given->pixel_aspect;
  // What these containers get depends on whether any frame makes use of its alpha.
  if (format.alpha && !format.transparent &&
      std::set<std::string>{".mov", ".mkv", ".webm"}.contains(extension_of(output)))
    format.transparent = uses_alpha();
  return format;
}

FrameSink& Inference::open_pictures(const Pictures& how) {
  if (!writes_video()) {
    const std::string format = arguments.get<std::string>("format", "png");
    if (!has_image_extension("name." + format))
      fail<UsageError>("--format cannot be '", format, "' here. Give png, jpg, ppm or bmp.");
    FrameSink& sink = open_folder("." + format, how);
    if (input.kind == InputSequence::video && source().video()->bits == 8) sink.limit_bits();
    return sink;
  }
  if ("." + arguments.get("format", std::string()) != extension_of(output)) refuse_flags({"format"}, "for a video");
  const OutputSpec video{output, named_by_user_};
  VideoEncoding encoding = encoding_for(how);
  VideoFormat format = format_for(how);
  if (!is_pipe(output) && is_file(output)) source().files();  // It may be a part of a playlist that is not read yet.
  if (!is_pipe(output)) require_writable(video);
  encoding.job = start_job(how);
  return sink_.emplace(video, std::move(format), encoding);
}

std::string Inference::numbered(int64_t index) const { return numbered_name(index, extension_); }

std::string Inference::name_for(const Frame& frame) const {
  return numbers_files_ ? numbered(frame.index) : frame.file.stem().string() + extension_;
}

}  // namespace kinet::apps
