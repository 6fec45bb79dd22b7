#include <kinet/core/base/parse.h>
#include <kinet/data/synthetic/scene.h>
#include <kinet/inference/video/frame_sink.h>
#include <kinet/tests/apps/video_commands.h>

#include <algorithm>

namespace kinet::testing {
namespace {

Words words_of(const std::string& flags) {
  Words words = split(flags, ' ');
  std::erase(words, "");
  return words;
}

Outcome required(const Words& words) {
  Outcome outcome = run(words);
  if (outcome.status != 0) fail(::testing::PrintToString(words), " failed: ", outcome.err);
  return outcome;
}

}  // namespace

Words VideoCommands::infer_words(const std::string& flags) const {
  Words words = command("infer");
  if (const char* other = std::getenv("KINET_TEST_INFER")) words.back() = other;
  return in_folder(words + words_of(flags));
}

std::string VideoCommands::infer(const std::string& flags) const { return required(infer_words(flags)).err; }

std::string VideoCommands::ffmpeg(const std::string& flags) const {
  return required(in_folder(words_of("ffmpeg -nostdin -y -v error " + flags))).out;
}

std::string VideoCommands::ffprobe(const std::string& flags) const {
  return required(in_folder(words_of("ffprobe -v error " + flags))).out;
}

std::vector<std::string> VideoCommands::frames_of(const std::string& name, const std::string& pixel_format) const {
  // A list of the frames goes to standard output, to count them.
  const std::string each =
      " -map 0:V:0 -fps_mode passthrough " + (pixel_format.empty() ? "" : "-pix_fmt " + pixel_format);
  const TemporaryFolder other;
  const Path raw = other / "frames";
  size_t count = 0;
  for (const std::string& line :
       split(ffmpeg(text("-i ", name, each, " -f rawvideo ", raw.string(), each, " -f framecrc -")), '\n'))
    count += line.starts_with("0,") ? 1 : 0;
  const std::string bytes = read_file(raw);
  std::vector<std::string> frames;
  frames.reserve(count);
  for (size_t i = 0; i < count; ++i) frames.push_back(bytes.substr(i * bytes.size() / count, bytes.size() / count));
  return frames;
}

std::vector<double> VideoCommands::times_of(const std::string& name) const {
  std::vector<double> times;
  for (const std::string& line : split(
           ffprobe("-select_streams V:0 -show_entries frame=best_effort_timestamp_time -of default=nw=1:nk=1 " + name),
           '\n')) {
    if (const std::optional<double> time = parse_number<double>(line)) times.push_back(*time);
  }
  return times;
}

std::vector<std::string> VideoCommands::entries(const Path& inner) const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder / inner))
    names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

void VideoCommands::write_clip(const std::string& name, const std::vector<int>& scenes, Size size) const {
  FrameSink sink({folder / name}, VideoFormat{.size = size, .rate = {25, 1}}, {});
  std::map<std::pair<int, int64_t>, Image> drawn;
  for (const int scene : scenes) {
    const int64_t phase = sink.count() % 4;
    Image& picture = drawn[{scene, phase}];
    if (picture.byte_count() == 0) picture = Scene(size, Random(scene), 1).draw(static_cast<float>(phase));
    sink.add("", {static_cast<double>(sink.count()) / 25, 0.04}, picture);
  }
  sink.finish();
}

double mean_difference(const std::string& first, const std::string& last) {
  double sum = 0;
  for (size_t i = 0; i < first.size(); ++i)
    sum += std::abs(static_cast<uint8_t>(first[i]) - static_cast<uint8_t>(last.at(i)));
  return sum / static_cast<double>(first.size());
}

}  // namespace kinet::testing
