#include <kinet/apps/infer/inputs.h>
#include <kinet/data/formats/image_codec.h>

#include <algorithm>
#include <map>

namespace kinet::apps {
namespace {

std::optional<double> parse_seconds(std::string_view word) {
  const std::vector<std::string> parts = split(word, ':');
  double seconds = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const double part = parse_number<double>(parts[i]).value_or(-1);
    if (!(part >= 0 && part < (i == 0 ? 1e9 : 60)) || parts.size() > 3) return std::nullopt;
    seconds = 60 * seconds + part;
  }
  return seconds;
}

double seconds_of(const Arguments& arguments, const std::string& flag, double otherwise) {
  if (!arguments.has(flag)) return otherwise;
  const std::string word = arguments.get(flag, std::string());
  if (const std::optional<double> seconds = parse_seconds(word)) return *seconds;
  fail<UsageError>("--", flag, " takes seconds or [H:]M:S, as in 90.5 or 1:30.5, not '", word, "'.");
}

// Titles and comments are skipped. A comma is a decimal one.
std::vector<double> times_in_file(const Path& file) {
  std::vector<double> times;
  const std::vector<std::string> lines = read_lines(file);
  for (size_t i = 0; i < lines.size(); ++i) {
    std::string line = lines[i];
    std::ranges::replace(line, ',', '.');
    if (const std::optional<double> seconds = parse_seconds(line)) {
      times.push_back(*seconds);
    } else if (!line.empty() && !line.starts_with('#') &&
               (!times.empty() || i + 1 == lines.size() || std::isdigit(static_cast<uint8_t>(line[0])) != 0)) {
      fail(file.string(), ", line ", i + 1, ", is not a time. Put one on each line, in seconds or as [H:]M:S.");
    }
  }
  return times;
}

// One name for each extension, with the count of the others.
std::string summarise_entries(const std::vector<Path>& entries) {
  std::map<std::string, std::pair<Path, int>> kinds;
  for (const Path& entry : entries) {
    const std::string slash = is_folder(entry) ? "/" : "";
    ++kinds.try_emplace(slash.empty() ? extension_of(entry) : slash, entry.filename().string() + slash, 0)
          .first->second.second;
  }
  std::vector<std::string> names;
  size_t named = 0;
  for (const auto& [extension, kind] : kinds) {
    if (names.size() == 8) return text(join(names), " and ", entries.size() - named, " others");
    names.push_back(text(kind.first.string(), kind.second > 1 ? text(" and ", kind.second - 1, " more like it") : ""));
    named += kind.second;
  }
  return join(names);
}

}  // namespace

std::vector<Path> InputSequence::list_pictures(const Notice& notice) const {
  if (kind != pictures || !files.empty()) return files;
  const Listing listing = list_folder(path);
  std::vector<Path> frames = images_of(listing);
  std::vector<Path> skipped = listing.folders;
  auto frame = frames.begin();
  for (const Path& file : listing.files) {
    if (frame != frames.end() && *frame == file) {
      ++frame;
    } else {
      skipped.push_back(file);
    }
  }
  if (!skipped.empty())
    notice(text("Skipped in ", path.string(),
                ", since they are not frames of its sequence: ", summarise_entries(skipped), "."));
  return frames;
}

std::vector<InputSequence> inputs_of(const Arguments& arguments) {
  use_any_picture();
  const std::vector<Path> files(arguments.files.begin(), arguments.files.end());
  // A pipe would give its content only once, so it is told by its name, as is a file that FFmpeg takes for no picture.
  const auto is_sequence = [&](const Path& file) {
    if (is_folder(file) || (is_video_name(file) && (files.size() == 1 || extension_of(file) != ".gif"))) return true;
    if (const Content content = content_of(file); content != Content::other) return content == Content::animation;
    if (is_video_name(file) || has_image_extension(file)) return is_video_name(file);
    return files.size() != 2 || (is_file(file) && !is_pipe(file) && !is_still_image(MappedFile(file).bytes()));
  };
  const auto sequences = static_cast<size_t>(std::count_if(files.begin(), files.end(), is_sequence));
  if (sequences == 0 && files.size() >= 2)
    return {{files.size() == 2 ? InputSequence::pair : InputSequence::pictures, files[0], files}};
  if (sequences == 0 || sequences < files.size())
    fail<UsageError>("give two pictures, or folders and videos, as in: infer a.png b.png -o middle.png");
  std::vector<InputSequence> inputs;
  inputs.reserve(files.size());
  for (const Path& file : files)
    inputs.push_back({is_folder(file) ? InputSequence::pictures : InputSequence::video, file});
  return inputs;
}

Excerpt excerpt_of(const Arguments& arguments) {
  const Excerpt excerpt{seconds_of(arguments, "start", 0), seconds_of(arguments, "duration", INFINITY)};
  if (excerpt.duration == 0)
    fail<UsageError>("--duration is 0. Give a longer time, or leave it out to go on to the end.");
  return excerpt;
}

std::vector<double> cuts_of(const Arguments& arguments) {
  if (!arguments.has("cuts")) return {};
  const std::string given = arguments.get("cuts", std::string());
  std::vector<double> times = is_file(given) ? times_in_file(given) : std::vector<double>();
  for (const std::string& word : is_file(given) ? std::vector<std::string>() : split(given, ',')) {
    const std::optional<double> seconds = parse_seconds(trim(word));
    if (!seconds)
      fail<UsageError>("--cuts takes times, as in 2.5,1:04.2, or a file of them, and '", word, "' is neither.");
    times.push_back(*seconds);
  }
  std::ranges::sort(times);
  return times;
}

std::optional<Ratio> ratio_of(const Arguments& arguments, const std::string& flag) {
  if (!arguments.has(flag)) return std::nullopt;
  const std::string word = arguments.get(flag, std::string());
  if (const std::optional<Ratio> ratio = parse_ratio(word)) return ratio;
  fail<UsageError>(
      "--", flag, " takes ",
      flag.ends_with("fps") ? "a rate such as 60, 59.94 or 60000/1001" : "a number above 0, such as 2 or 2.5",
      ", not '", word, "'.");
}

}  // namespace kinet::apps
