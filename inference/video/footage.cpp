// Seeking in a compressed video for each sample would be slower than training on it, so its frames are decoded once,
// into a temporary file.
#include <fcntl.h>
#include <kinet/data/files/output.h>
#include <kinet/data/formats/video/video.h>
#include <kinet/data/sets/triplets/triplet_set.h>
#include <kinet/inference/retiming/frame.h>
#include <kinet/inference/video/footage.h>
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

  void add_video(const Path& path, double bytes) {
    std::unique_ptr<VideoReader> reader = open_video(path);
    const double seconds = reader->seconds();
    const auto room =
        std::max(static_cast<int64_t>(bytes / static_cast<double>(reader->format().frame_bytes())), int64_t{3});
    if (seconds * reader->format().rate.value() <= static_cast<double>(room))
      return add_stretch(path, *reader, 0, room);
    is_whole = false;
    const int64_t stretches = std::max<int64_t>(room / stretch_frames, 1);
    for (int64_t i = 0; i < stretches; ++i) {
      const double start = seconds * static_cast<double>(i) / static_cast<double>(stretches);
      if (i > 0 && !is_y4m_name(path)) reader = open_video(path, {.start = start});
      add_stretch(path, *reader, start, room / stretches);
    }
  }

  int64_t size() const { return std::ssize(firsts_); }

  std::vector<Path> names(int64_t index) const {
    const Stored* first = &frames_[firsts_.at(index)];
    return {first[0].name, first[1].name, first[2].name};
  }

  // Containers round times, so one near the middle is the middle.
  float time(int64_t index) const {
    const Stored* first = &frames_[firsts_.at(index)];
    const double share = (first[1].time - first[0].time) / (first[2].time - first[0].time);
    return std::abs(share - 0.5) < 0.07 ? 0.5F : static_cast<float>(share);
  }

  Triplet read(int64_t index) const {
    FrameConverter converter;
    Triplet triplet{.time = time(index)};
    for (int i = 0; i < 3; ++i) {
      const Stored& stored = frames_[firsts_.at(index) + i];
      const Frame frame{.planes = Tensor::empty({stored.format->frame_bytes()}, {}, DType::uint8),
                        .format = stored.format};
      if (pread(descriptor_, frame.planes.write_bytes_once(), frame.planes.numel(), stored.offset) !=
          frame.planes.numel())
        cannot("read", folder_, errno);
      triplet.frames.at(i) = converter.picture(frame);
    }
    return triplet;
  }

  bool is_whole = true;
  int64_t left_out = 0;

 private:
  struct Stored {
    std::string name;
    std::shared_ptr<const VideoFormat> format;
    int64_t offset;
    double time;
  };

  int make_nameless_file() const {
    std::string name = folder_ / "kinet-frames-XXXXXX";
    const int descriptor = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) cannot("write", folder_, errno);
    unlink(name.c_str());
    return descriptor;
  }

  void add_stretch(const Path& path, VideoReader& reader, double start, int64_t most) {
    const auto format = std::make_shared<const VideoFormat>(reader.format());
    Tensor before;
    double earlier_change = 0;
    std::optional<VideoFrame> frame;
    for (int64_t count = 0; count < most && (frame = reader.read());) {
      if (frame->moment.time < start - time_tolerance && start > 0) continue;
      frames_.push_back({path / text(std::llround(frame->moment.time * 1000), "ms"), format, end_, frame->moment.time});
      file_.write({static_cast<const char*>(frame->planes.read_bytes()), static_cast<size_t>(frame->planes.numel())});
      end_ += frame->planes.numel();
      const double change = count > 0 ? mean_difference(before, frame->planes, *format) : 0;
      // Across a cut or beside a repeated frame, the middle one does not lie between the others.
      const bool is_even = std::max(change, earlier_change) <= 4 * std::min(change, earlier_change) + 0.5;
      if (++count >= 3) is_even ? firsts_.push_back(frames_.size() - 3) : void(++left_out);
      before = frame->planes;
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

TripletSet open_footage(const Path& path) {
  std::vector<Path> videos;
  const auto add = [&](const Listing& listing) {
    std::copy_if(listing.files.begin(), listing.files.end(), std::back_inserter(videos), is_video_name);
  };
  is_folder(path) ? for_folders(path, add) : add({{path}});
  if (videos.empty()) return {};
  const auto footage = std::make_shared<Footage>();
  for (const Path& video : videos) footage->add_video(video, most_bytes / static_cast<double>(videos.size()));
  if (footage->size() == 0)
    fail(path.string(), " has no three frames in a row without a cut or a repeated one. Give more footage.");
  int64_t uneven = 0;
  for (int64_t i = 0; i < footage->size(); ++i) uneven += footage->time(i) != 0.5F ? 1 : 0;
  return {.layout =
              text(footage->is_whole ? "video" : "stretches spread over the video",
                   footage->left_out > 0 ? text(", without ", footage->left_out, " at cuts and repeated frames") : ""),
          .size = footage->size(),
          .any_time = 4 * uneven > footage->size(),
          .is_video = true,
          .files = [footage](int64_t index) { return footage->names(index); },
          .read = [footage](int64_t index, Random /*unused*/) { return footage->read(index); }};
}

}  // namespace

void use_videos_as_data() { footage_reader() = open_footage; }

}  // namespace kinet
