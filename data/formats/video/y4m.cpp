#include <kinet/core/base/parse.h>
#include <kinet/data/files/job_folder.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/formats/video/containers.h>
#include <unistd.h>

#include <utility>

namespace kinet {
namespace {

const std::map<std::string, Size> y4m_samplings{{"420", {2, 2}}, {"422", {2, 1}}, {"444", {1, 1}}, {"411", {4, 1}}};
const std::map<std::string, std::string> sitings{{"jpeg", "center"}, {"mpeg2", "left"}, {"paldv", "topleft"}};

void read_sampling(const std::string& tag, VideoFormat& format) {
  const bool grey = tag.starts_with("mono");
  std::string rest = tag.substr(std::min<size_t>(grey ? 4 : 3, tag.size()));
  if (sitings.contains(rest)) format.chroma_location = sitings.at(std::exchange(rest, ""));
  format.bits = rest.empty() ? 8 : parse_number<int>(rest.substr(rest[0] == 'p' ? 1 : 0)).value_or(0);
  if ((!grey && !y4m_samplings.contains(tag.substr(0, 3))) || format.bits < 8 || format.bits > 16) {
    fail("its colours are C", tag.substr(0, 20),
         ", which kinet does not read. Make it with ffmpeg's -pix_fmt yuv420p or yuv444p.");
  }
  format.planes = grey ? VideoFormat::grey : VideoFormat::yuv;
  format.chroma = grey ? Size{1, 1} : y4m_samplings.at(tag.substr(0, 3));
}

VideoFormat read_header(const std::string& line) {
  VideoFormat format{.rate = {25, 1}};
  for (const std::string& word : split(trim(line), ' ')) {
    if (word.empty()) continue;
    const std::string value = word.substr(1);
    if (word[0] == 'W') format.size.width = parse_number<int>(value).value_or(0);
    if (word[0] == 'H') format.size.height = parse_number<int>(value).value_or(0);
    if (word[0] == 'A') format.pixel_aspect = parse_ratio(value);
    if (word[0] == 'C') read_sampling(value, format);
    if (word.starts_with("XCOLORRANGE=")) format.range = word.ends_with("FULL") ? "pc" : "tv";
    if (word[0] != 'F' || value == "0:0") continue;
    if (!parse_ratio(value)) fail("its Y4M header has the rate ", word.substr(0, 30), ". Write it again.");
    format.rate = *parse_ratio(value);
  }
  if (format.size.width < 1 || format.size.height < 1) fail("its Y4M header has no width or height. Write it again.");
  limits::require_image(format.size.width, format.size.height);
  return format;
}

std::string header_for(const VideoFormat& format) {
  std::string sampling = format.planes == VideoFormat::grey ? "mono" : "";
  for (const auto& [name, chroma] : y4m_samplings) {
    if (format.planes == VideoFormat::yuv && chroma == format.chroma) sampling = name;
  }
  if (sampling.empty() || format.alpha)
    fail("Y4M cannot hold this video's colours. Write another container, such as .mkv.");
  if (format.bits > 8) sampling += text(sampling == "mono" ? "" : "p", format.bits);
  for (const auto& [name, location] : sitings) {
    if (sampling == "420" && location == (format.chroma_location.empty() ? "center" : format.chroma_location))
      sampling += name;
  }
  const Ratio aspect = format.pixel_aspect.value_or(Ratio{0, 0});
  return text(y4m_mark, " W", format.size.width, " H", format.size.height, " F", format.rate.numerator, ":",
              format.rate.denominator, " Ip A", aspect.numerator, ":", aspect.denominator, " C", sampling,
              format.range.empty()   ? ""
              : format.range == "pc" ? " XCOLORRANGE=FULL"
                                     : " XCOLORRANGE=LIMITED",
              "\n");
}

class Y4mReader final : public VideoReader {
 public:
  Y4mReader(OpenFile file, Path name, const VideoDecoding& decoding)
      : file_(std::move(file)), name_(std::move(name)), host_(decoding.host) {
    const std::string header = naming_file(name_, [&] { return line().value_or(""); });
    format_ = naming_file(name_, [&] { return read_header(header); });
    if (header.find(" It") != std::string::npos || header.find(" Ib") != std::string::npos) {
      decoding.notice(
          text(name_.string(),
               " is interlaced, and kinet takes Y4M as it is. Deinterlace it first, with ffmpeg's -vf bwdif."));
    }
    std::error_code unknown;
    bytes_ = std::filesystem::file_size(name_, unknown);
    if (!unknown)
      seconds_ = std::floor(static_cast<double>(bytes_) / static_cast<double>(format_.frame_bytes() + 6)) /
                 format_.rate.value();
  }

  std::optional<VideoFrame> read() override try {
    const std::optional<std::string> start = damage_.empty() ? line() : std::nullopt;
    if (!start) return std::nullopt;
    if (!start->starts_with("FRAME")) fail("frame ", done_ + 1, " is not where the Y4M header puts it");
    const auto bytes = static_cast<size_t>(format_.frame_bytes());
    if (bytes > bytes_) truncated();  // A header alone takes no memory.
    const Tensor planes = Tensor::empty({format_.frame_bytes()}, host_, DType::uint8);
    if (std::fread(planes.write_bytes(), 1, bytes, file_.get()) < bytes) truncated();
    return VideoFrame{planes, {static_cast<double>(done_++) / format_.rate.value(), 1 / format_.rate.value()}};
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    damage_ = error.what();
    return std::nullopt;
  }

  std::vector<Path> files() const override { return {name_}; }

 private:
  [[noreturn]] void truncated() const { fail("it is truncated in frame ", done_ + 1); }

  // Nothing at the end of the file.
  std::optional<std::string> line() {
    std::string content;
    for (int letter = std::fgetc(file_.get()); letter != '\n'; letter = std::fgetc(file_.get())) {
      if (letter == EOF && content.empty() && std::ferror(file_.get()) == 0) return std::nullopt;
      if (letter == EOF) truncated();
      if (content.size() > 4096) fail("a Y4M header has no end");
      content += static_cast<char>(letter);
    }
    return content;
  }

  OpenFile file_;
  Path name_;
  Stream host_;
  uintmax_t bytes_;  // Of the file, and the largest number for a pipe.
  int64_t done_ = 0;
};

class Y4mWriter final : public VideoWriter {
 public:
  Y4mWriter(const Path& name, const Path& place, const VideoFormat& format, const VideoEncoding& encoding)
      : place_(place), rate_(format.rate), header_(header_for(format)) {
    if (!encoding.job.empty()) written_ = progress_.emplace(encoding.job).recover_all(place);
    earlier_ = written_.results;
    if (name == "-") {
      file_.emplace(dup(STDOUT_FILENO), "standard output");
    } else {
      file_.emplace(place, written_.end, name);
    }
    if (earlier_ == 0) file_->write(header_);
    if (!encoding.source.empty())
      encoding.notice("Y4M holds frames alone, so any sound, subtitles, tags and side data are left out.");
  }

  bool skip(Moment /*moment*/) override { return earlier_ > 0 && earlier_-- > 0; }

  void write(const Tensor& planes, Moment /*moment*/) override {
    file_->write(mark);
    file_->write({static_cast<const char*>(planes.read_bytes()), static_cast<size_t>(planes.numel())});
    const uint64_t bytes = (written_.results == 0 ? header_.size() : 0) + mark.size() + planes.numel();
    written_ = {written_.results + 1, written_.end, written_.end + bytes};
    if (progress_) progress_->commit(place_, written_);
  }

  void finish() override { file_->sync(); }
  std::optional<Ratio> even_rate() const override { return rate_; }

 private:
  static constexpr std::string_view mark = "FRAME\n";

  Path place_;
  Ratio rate_;
  std::string header_;
  std::optional<ProgressLog> progress_;
  ProgressLog::Piece written_;  // The last frame.
  int64_t earlier_ = 0;         // The frames of an earlier run that have not been skipped yet.
  std::optional<OutputFile> file_;
};

}  // namespace

std::unique_ptr<VideoReader> open_y4m(OpenFile file, const Path& name, const VideoDecoding& decoding) {
  if (decoding.rate) refuse_rate(name);
  return std::make_unique<Y4mReader>(std::move(file), name, decoding);
}

std::unique_ptr<VideoWriter> create_y4m(const Path& name, const Path& place, const VideoFormat& format,
                                        const VideoEncoding& encoding) {
  return std::make_unique<Y4mWriter>(name, place, format, encoding);
}

}  // namespace kinet
