#include <fmt/format.h>
#include <kinet/core/base/error.h>
#include <kinet/data/files/json.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/formats/box_table.h>
#include <kinet/data/formats/tracks.h>

#include <algorithm>
#include <map>

namespace kinet {
namespace {

std::string encode_json(const Tracks& tracks) {
  FloatJson frames = FloatJson::array();
  for (const std::vector<Track>& frame : tracks) {
    FloatJson& entries = frames.emplace_back(FloatJson::array());
    for (const auto& [id, category, score, box, coasting] : frame) {
      if (coasting) continue;
      entries.push_back({{"tracking_id", id},
                         {"class", category},
                         {"score", score},
                         {"bbox", {box.left, box.top, box.right, box.bottom}}});
    }
  }
  return frames.dump() + "\n";
}

std::string encode_mot(const Tracks& tracks) {
  std::map<int, std::vector<std::pair<size_t, Box>>> by_id;
  for (size_t frame = 0; frame < tracks.size(); ++frame) {
    for (const Track& track : tracks[frame]) {
      if (!track.coasting) by_id[track.id].emplace_back(frame + 1, track.box);
    }
  }
  std::string out;
  int id = 0;
  for (const auto& track : by_id) {
    ++id;
    for (const auto& [frame, box] : track.second) {
      out += fmt::format("{},{},{:.2f},{:.2f},{:.2f},{:.2f},-1,-1,-1,-1\n", frame, id, box.left, box.top, box.width(),
                         box.height());
    }
  }
  return out;
}

std::string encode_kitti(const Tracks& tracks, const std::vector<std::string>& class_names) {
  std::string out;
  for (size_t frame = 0; frame < tracks.size(); ++frame) {
    for (const auto& [id, category, score, box, coasting] : tracks[frame]) {
      const bool named = category >= 1 && category <= std::ssize(class_names);
      std::string name = named ? class_names[category - 1] : text("class", category);
      std::replace(name.begin(), name.end(), ' ', '_');
      out += fmt::format("{} {} {} -1 -1 -1 {:.2f} {:.2f} {:.2f} {:.2f} -1 -1 -1 -1000 -1000 -1000 -10 {:.2f}\n", frame,
                         id, name, box.left, box.top, box.right, box.bottom, score);
    }
  }
  return out;
}

}  // namespace

std::string encode_tracks(const Tracks& tracks, TrackFormat format, const std::vector<std::string>& class_names) {
  if (format == TrackFormat::kitti) return encode_kitti(tracks, class_names);
  return format == TrackFormat::mot ? encode_mot(tracks) : encode_json(tracks);
}

Tracks read_mot_tracks(const Path& path) {
  const BoxTable table = read_box_table(path, BoxLayout::mot);
  const int first = table.first_frame();
  Tracks tracks;
  for (const BoxRow& row : table.rows) {
    if (row.frame > limits::result_frames) table.refuse(row, "its frame is too high a number. Count the frames from 1");
    tracks.resize(std::max<size_t>(tracks.size(), row.frame - first + 1));
    tracks[row.frame - first].push_back({row.id, 1, row.score, row.box.rounded()});
  }
  return tracks;
}

}  // namespace kinet
