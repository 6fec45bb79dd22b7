// Seeking in a compressed video for each sample would be slower than training on it, so its frames are decoded once,
// into a temporary file.
#include <fcntl.h>
#include <kinet/data/files/output.h>
#include <kinet/data/formats/video/video.h>
#include <kinet/data/sets/triplets/triplet_set.h>
#include <kinet/inference/pixels/pixel_io.h>
#include <kinet/inference/video/footage.h>
#include <kinet/inference/video/pictures.h>
#include <unistd.h>

#include <algorithm>

namespace kinet {
namespace {

constexpr double most_bytes = 4e9;  // Of all the videos of a set. Beyond that, stretches of each are taken.
constexpr int64_t stretch_frames = 30;

// In levels of 8 bits, over some of the first plane's samples.
double mean_difference(const Tensor& a, const Tensor& b, const VideoFormat& format) {
  const int64_t count = int64_t{format.size.width} * format.size.height;
  const auto level = [&](const Tensor& frame, int64_t i) {
    const auto* bytes = static_cast<const uint8_t*>(frame.read_bytes());
    return format.bits > 8 ? bytes[2 * i] | bytes[2 * i + 1] << 8 : bytes[i];
  };
  double total = 0;
  int64_t samples = 0;
  for (int64_t i = 0; i < count; i += 7, ++samples) total += std::abs(level(a, i) - level(b, i));
  return std::ldexp(total / static_cast<double>(samples), 8 - format.bits);
}

class Footage {
 public:
  Footage()
      : folder_(std::filesystem::temp_directory_path()),
        descriptor_(make_nameless_file()),
        file_(descriptor_, folder_ / "the decoded frames (TMPDIR sets their folder)") {}

  /// Takes no more than the videos' bytes so far may come to. If those are too few for a triplet, it takes nothing.
  void add_video(const Path& path, double most_so_far) {
    std::unique_ptr<VideoReader> reader = open_clip(path);
    const double seconds = reader->seconds();
    const auto room = static_cast<int64_t>((most_so_far - static_cast<double>(end_)) /
                                           static_cast<double>(reader->format().frame_bytes()));
    videos_left_out += room < 3 ? 1 : 0;
    if (room < 3) return;
    if (seconds * reader->format().rate.value() <= static_cast<double>(room)) {
      add_stretch(path, *reader, 0, room);
      if (reader->read()) is_whole = false;  // Its container has not told its length.
      return;
    }
    is_whole = false;
    const int64_t stretches = std::max<int64_t>(room / stretch_frames, 1);
    for (int64_t i = 0; i < stretches; ++i) {
      const double start = seconds * static_cast<double>(i) / static_cast<double>(stretches);
      if (i > 0 && !is_y4m_name(path) && !has_pages(path)) reader = open_clip(path, {.start = start});
      add_stretch(path, *reader, start, room / stretches);
    }
  }

  int64_t size() const { return std::ssize(firsts_); }

  std::vector<Path> names(int64_t index) const {
    const Stored* first = &frames_[firsts_.at(index)];
    return {first[0].name, first[1].name, first[2].name};
  }

  std::vector<Fingerprint> fingerprints(int64_t index) const {
    const Stored* first = &frames_[firsts_.at(index)];
    return {first[0].fingerprint, first[1].fingerprint, first[2].fingerprint};
  }

  // Containers round times, so one near the middle is the middle.
  float time(int64_t index) const {
    const Stored* first = &frames_[firsts_.at(index)];
    const double share = (first[1].time - first[0].time) / (first[2].time - first[0].time);
    return std::abs(share - 0.5) < 0.07 ? 0.5F : static_cast<float>(share);
  }

  Triplet read(int64_t index) const {
    PixelIo pixels;
    Triplet triplet{.time = time(index)};
    for (int i = 0; i < 3; ++i) {
      const Stored& stored = frames_[firsts_.at(index) + i];
      const Tensor planes = Tensor::empty({stored.layout->packed_bytes()}, {}, DType::uint8);
      if (pread(descriptor_, planes.write_bytes_once(), planes.numel(), stored.offset) != planes.numel())
        cannot("read", folder_, errno);
      triplet.frames.at(i) = pixels.to_image(Frame(planes, *stored.layout));
    }
    return triplet;
  }

  bool is_whole = true;
  int64_t left_out = 0;
  int64_t videos_left_out = 0;

 private:
  struct Stored {
    std::string name;
    std::shared_ptr<const PixelLayout> layout;
    int64_t offset;
    double time;
    Fingerprint fingerprint;
  };

  int make_nameless_file() const {
    std::string name = folder_ / "kinet-frames-XXXXXX";
    const int descriptor = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) cannot("write", folder_, errno);
    unlink(name.c_str());
    return descriptor;
  }

  void add_stretch(const Path& path, VideoReader& reader, double start, int64_t most) {
    const auto layout = std::make_shared<const PixelLayout>(reader.format());
    std::optional<Frame> before;
    double earlier_change = 0;
    int64_t different = 0;  // The last frames, of which none repeats the one before it.
    std::optional<VideoFrame> read;
    for (int64_t count = 0; count < most && (read = reader.read());) {
      const Frame frame(read->planes, *layout);
      const double time = read->moment.time;
      if (time < start - time_tolerance && start > 0) continue;
      frames_.push_back({path / text(std::llround(time * 1000), "ms"), layout, end_, time, fingerprint(frame.bytes())});
      file_.write(frame.bytes());
      end_ += frame.data.numel();
      different = before && is_repeat(*before, frame, still_image) ? 1 : different + 1;
      const double change = before ? mean_difference(before->data, frame.data, reader.format()) : 0;
      // Across a cut, the middle frame does not lie between the others.
      const bool is_even = std::max(change, earlier_change) <= 4 * std::min(change, earlier_change) + 0.5;
      if (is_even && different >= 3) {
        firsts_.push_back(frames_.size() - 3);
      } else if (count >= 2) {
        ++left_out;
      }
      ++count;
      before = frame;
      earlier_change = change;
    }
    if (!reader.damage().empty())
      fail("cannot read all of ", path.string(), ": ", reader.damage(),
           ". Give a whole copy, or cut the damaged part off.");
  }

  Path folder_;
  int descriptor_;
  OutputFile file_;  // It owns the descriptor.
  int64_t end_ = 0;
  std::vector<Stored> frames_;
  std::vector<size_t> firsts_;  // Of each triplet.
};

TripletSet open_footage(const Path& path, const std::vector<Path>& videos) {
  const auto footage = std::make_shared<Footage>();
  for (size_t i = 0; i < videos.size(); ++i)
    footage->add_video(videos[i], most_bytes * static_cast<double>(i + 1) / static_cast<double>(videos.size()));
  if (footage->size() == 0)
    fail(path.string(), " has no three frames in a row without a cut or a repeated one. Give more footage.");
  int64_t uneven = 0;
  for (int64_t i = 0; i < footage->size(); ++i) uneven += footage->time(i) != 0.5F ? 1 : 0;
  return {.layout = text(
              footage->is_whole ? "video" : "stretches spread over the video",
              footage->videos_left_out > 0
                  ? text(", without ", footage->videos_left_out, " of the ", videos.size(), " videos for lack of room")
                  : "",
              footage->left_out > 0 ? text(", without ", footage->left_out, " at cuts and repeated frames") : ""),
          .size = footage->size(),
          .any_time = 4 * uneven > footage->size(),
          .is_video = true,
          .files = [footage](int64_t index) { return footage->names(index); },
          .read = [footage](int64_t index, Random /*unused*/) { return footage->read(index); },
          .frames = [footage](int64_t index) { return footage->fingerprints(index); }};
}

}  // namespace

void use_videos_as_data() {
  use_any_picture();
  footage_reader() = {is_video_name, [](const Path& file) { return content_of(file) == Content::animation; },
                      open_footage};
}

}  // namespace kinet
