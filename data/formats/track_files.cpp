#include <fmt/format.h>
#include <kinet/core/base/error.h>
#include <kinet/data/files/json.h>
#include <kinet/data/formats/mot_rows.h>
#include <kinet/data/formats/tracks.h>

#include <algorithm>
#include <climits>
#include <set>

namespace kinet {
namespace {

constexpr int most_frames = 5000000;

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

void for_mot_rows(const Path& file, const std::function<void(const MotRow& box, const TableRow& line)>& visit) {
  enum Column : uint8_t { frame, id, left, top, width, height, score, kind, visibility, right, bottom };
  static const TableForm form{
      "frame, id, left, top, width, height, and optionally score, class, visibility",
      {"frame frameid frameno framenumber frameindex frameidx", "id trackid track objectid object identity targetid",
       "left bbleft bboxleft x x1 xmin xtl", "top bbtop bboxtop y y1 ymin ytl", "width bbwidth bboxwidth w",
       "height bbheight bboxheight h", "score conf confidence counted notignored flag",
       "class classid category categoryid label", "visibility vis", "right x2 xmax xbr", "bottom y2 ymax ybr"},
      right};
  for_table_rows(file, form, [&](const TableRow& line) {
    if (!line.has_header() && line.size() > 10)
      line.refuse(
          text("it has ", line.size(), " fields. If its numbers have decimal commas, separate them with semicolons"));
    MotRow row{line.whole(frame, 0, INT_MAX), line.whole(id, -1, INT_MAX), {line.number(left), line.number(top)}};
    row.box.right = line.has(right) ? line.number(right) : row.box.left + line.number(width);
    row.box.bottom = line.has(bottom) ? line.number(bottom) : row.box.top + line.number(height);
    if (line.has(score)) row.score = line.number(score);
    const bool is_classified =
        line.has_header() || line.size() < 10;  // MOT15's ten columns end in a place in the world.
    if (is_classified && line.has(kind)) row.kind = line.word(kind);
    if (is_classified && line.has(visibility)) row.visibility = line.number(visibility);
    visit(row, line);
  });
}

std::map<int, std::vector<Track>> read_mot_frames(const Path& file) {
  std::map<int, std::vector<Track>> frames;
  std::set<std::pair<int, int>> seen;
  for_mot_rows(file, [&](const MotRow& row, const TableRow& line) {
    if (row.id >= 0 && !seen.emplace(row.frame, row.id).second)
      line.refuse(
          text("frame ", row.frame, " has the id ", row.id, " twice, as it would if two runs had been appended"));
    frames[row.frame].push_back({row.id, 1, row.score, row.box});
  });
  return frames;
}

Tracks read_mot_tracks(const Path& path) {
  Tracks tracks;
  for_mot_rows(path, [&](const MotRow& row, const TableRow& line) {
    const size_t frame = line.whole(0, 1, most_frames);
    tracks.resize(std::max(tracks.size(), frame));
    tracks[frame - 1].push_back({row.id, 1, row.score, row.box});
  });
  return tracks;
}

}  // namespace kinet
