#pragma once

#include <kinet/data/files/file.h>
#include <kinet/data/formats/tracks.h>

#include <optional>

// The one reader of boxes in tables: labels, a tracker's results and a detector's.
namespace kinet {

struct BoxRow {
  ExactBox box;
  int line;
  int frame;
  int id = -1;            ///< Negative if it has none.
  int class_number = -1;  ///< As it is written, or -1.
  int class_name = -1;    ///< Its place in the table's `class_names`, or -1.
  float score = 1;        ///< In labels, 0 means that the box does not count.
  float visibility = -1;  ///< From 0 to 1, if it is given.
  float truncation = 0, occlusion = 0;
};

/// The order of the columns where there is no header, and whose classes they hold.
///   mot:      frame, id, left, top, width, height, score, and then class and visibility, or a place in the world
///   visdrone: the same up to the class, and then truncation and occlusion
///   kitti:    frame, id, class, truncation, occlusion, alpha, left, top, right, bottom, seven for 3D, score
enum class BoxLayout : uint8_t { mot, visdrone, kitti };

struct BoxTable {
  Path file;
  BoxLayout layout = BoxLayout::mot;
  std::vector<BoxRow> rows = {};
  std::vector<std::string> class_names = {};

  /// The number of the video's first frame: 0 in KITTI's layout or if a row says so, and otherwise 1.
  int first_frame() const;
  [[noreturn]] void refuse(const BoxRow& row, const std::string& why) const;
};

/// Goes by the header if there is one, and otherwise by the layout that the rows fit. `expected` is the layout that
/// the file's place suggests, which decides where several fit. Further columns are ignored. A name that ends in .json
/// is read as `encode_tracks` writes it.
BoxTable read_box_table(const Path& file, std::optional<BoxLayout> expected = {});

}  // namespace kinet
