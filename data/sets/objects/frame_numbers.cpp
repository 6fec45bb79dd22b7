// Which picture a row of labels belongs to.
#include <kinet/core/base/parse.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/sets/objects/sequences.h>

#include <algorithm>
#include <set>

namespace kinet {
namespace {

// The pictures, numbered by their names or, if those are not numbers, in order from `first`.
std::vector<AnnotatedFrame> list_frames(const LabelledSequence& sequence, int first) {
  std::vector<AnnotatedFrame> frames;
  for (const Path& file :
       is_folder(sequence.pictures) ? images_of(list_folder(sequence.pictures)) : std::vector<Path>()) {
    const int next = frames.empty() ? first : frames.back().number + 1;
    const int number = parse_number<int>(file.stem().native()).value_or(next);
    if ((!frames.empty() && number < next) || number < 0 || number == INT_MAX)
      fail(file.string(), " cannot be frame ", number, ". Number the frames from ", first, ", each once.");
    frames.push_back({file, number});
  }
  if (frames.empty()) {
    fail(sequence.labels.string(), " has labels, but ", sequence.pictures.string(),
         " holds no pictures. Unpack them there, or remove the labels of ", sequence.name, ".");
  }
  return frames;
}

// Labels may count the pictures by their names, from 1, by the digits that end their names, or from 0. The first way
// that gives each label a picture is taken.
void number_as_labelled(std::vector<AnnotatedFrame>& frames, const std::set<int>& labelled, const Path& file) {
  const auto count = static_cast<int>(frames.size());
  const auto adopt = [&](const std::function<int(int)>& number_of) {
    std::set<int> numbers;
    for (int i = 0; i < count; ++i) {
      if (number_of(i) < 0 || (i > 0 && number_of(i) <= number_of(i - 1))) return false;
      numbers.insert(number_of(i));
    }
    if (!std::includes(numbers.begin(), numbers.end(), labelled.begin(), labelled.end())) return false;
    for (int i = 0; const int number : numbers) frames[i++].number = number;
    return true;
  };
  if (labelled.empty()) return;
  if (frames[0].number == 0 && !labelled.contains(0) && *labelled.rbegin() < count) {
    fail(file.string(), " has frames ", *labelled.begin(), " to ", *labelled.rbegin(),
         ", and the pictures are numbered from 0, so its frame 1 could be "
         "the first or the second. Rename the pictures from 1, and add 1 to the labels' frames if they count from 0.");
  }
  const auto last_digits = [&](int i) {
    const std::string stem = Path(frames[i].file).stem();
    return parse_number<int>(stem.substr(stem.find_last_not_of("0123456789") + 1)).value_or(-1);
  };
  const bool has_gaps = frames.back().number - frames[0].number >= count;
  if (adopt([&](int i) { return frames[i].number; }) || (has_gaps && frames[0].number <= 1)) return;
  if (!adopt([](int i) { return i + 1; }) && !adopt(last_digits)) adopt([](int i) { return i; });
}

}  // namespace

Video frames_of(const LabelledSequence& sequence, const BoxTable& table) {
  const bool is_kitti = sequence.layout == BoxLayout::kitti;
  std::set<int> labelled;
  for (const BoxRow& row : table.rows) labelled.insert(labelled.end(), row.frame);
  Video video{sequence.name};
  try {
    video.frames = list_frames(sequence, is_kitti ? 0 : 1);
    if (!is_kitti) number_as_labelled(video.frames, labelled, table.file);
    for (const BoxRow& row : table.rows) {
      if (video.place_of(row.frame) < 0)
        table.refuse(row, text(video.name, " has no picture of frame ", row.frame, ". Restore it, or remove its rows"));
    }
    return video;
  } catch (const Error& error) {
    video = {.name = sequence.name, .without_pictures = error.what(), .may_go_on = sequence.length <= 0};
  }
  const int first = is_kitti || labelled.contains(0) ? 0 : 1;
  const int last = std::max(labelled.empty() ? first : *labelled.rbegin(), std::max(sequence.length, 1) - 1 + first);
  if (last > limits::labelled_frames) throw Error(video.without_pictures);
  video.frames.reserve(last - first + 1);
  for (int number = first; number <= last; ++number) video.frames.push_back({.number = number});
  return video;
}

}  // namespace kinet
