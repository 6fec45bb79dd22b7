#include <kinet/apps/infer/inputs.h>
#include <kinet/data/formats/image_codec.h>

#include <algorithm>

namespace kinet::apps {
namespace {

double seconds_of(const Arguments& arguments, const std::string& flag, double otherwise) {
  if (!arguments.has(flag)) return otherwise;
  const std::string word = arguments.get(flag, std::string());
  const std::vector<std::string> parts = split(word, ':');
  double seconds = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const double part = parse_number<double>(parts[i]).value_or(-1);
    if (!(part >= 0 && part < (i == 0 ? 1e9 : 60)) || parts.size() > 3)
      fail<UsageError>("--", flag, " takes seconds or [H:]M:S, as in 90.5 or 1:30.5, not '", word, "'.");
    seconds = 60 * seconds + part;
  }
  return seconds;
}

}  // namespace

std::vector<Path> InputSequence::list_pictures() const {
  return kind == pictures && files.empty() ? images_of(list_folder(path)) : files;
}

std::vector<InputSequence> inputs_of(const Arguments& arguments) {
  const std::vector<Path> files(arguments.files.begin(), arguments.files.end());
  // Two files whose names tell nothing are told by their content, which a pipe would give only once.
  const auto is_sequence = [&](const Path& file) {
    if (is_folder(file) || is_video_name(file)) return true;
    if (has_image_extension(file)) return false;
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
