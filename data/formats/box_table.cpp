#include <kinet/core/base/parse.h>
#include <kinet/data/files/table.h>
#include <kinet/data/formats/box_table.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <map>

namespace kinet {
namespace {

constexpr const char* box_form =
    "frame, id, left, top, width, height, and optionally score, class, visibility; or KITTI's columns; or those that a "
    "header names";

namespace column {
enum Name : uint8_t {
  frame,
  id,
  left,
  top,
  width,
  height,
  score,
  category,
  visibility,
  truncation,
  occlusion,
  right,
  bottom,
  centre_x,
  centre_y,
  category_name,
  count
};
}  // namespace column

// What a header may call each column, as `plain_name` gives it. If it has several of these, the earlier one counts.
constexpr std::array<const char*, column::count> column_names{
    "frame frameid frameno framenumber framenum frameindex frameidx",
    "trackid trackerid trackingid track trackno objectid objid targetid instanceid identity object id",
    "left bbleft bboxleft boxleft bboxx x1 xmin minx xtl tlx topleftx x",
    "top bbtop bboxtop boxtop bboxy y1 ymin miny ytl tly toplefty y",
    "bbwidth bboxwidth boxwidth bboxw w width",
    "bbheight bboxheight boxheight bboxh h height",
    "score conf confidence counted notignored flag",
    "classid categoryid labelid class cls category objectcategory objectclass label type",
    "visibility vis visibilityratio",
    "truncation truncated",
    "occlusion occluded",
    "right bbright bboxright boxright x2 xmax maxx xbr brx",
    "bottom bbbottom bboxbottom boxbottom y2 ymax maxy ybr bry",
    "cx xc xcenter xcentre centerx centrex",
    "cy yc ycenter ycentre centery centrey",
    "classname categoryname labelname"};

constexpr size_t absent = SIZE_MAX;
using Places = std::array<size_t, column::count>;

constexpr Places mot_places{0, 1, 2, 3, 4, 5, 6, 7, 8, 8, 9, absent, absent, absent, absent, absent};
constexpr Places kitti_places{0, 1, 6, 7, absent, absent, 17, 2, absent, 3, 4, 8, 9, absent, absent, absent};

// A unit in brackets is no part of a name.
Places places_named(const TableRow& header) {
  std::vector<std::string> cells;
  cells.reserve(header.cells.size());
  for (const std::string_view cell : header.cells)
    cells.push_back(plain_name(cell.substr(0, cell.find_first_of("(["))));
  Places places{};
  for (size_t i = 0; i < places.size(); ++i) {
    const std::vector<std::string> names = split(column_names.at(i), ' ');
    const auto name = std::find_first_of(names.begin(), names.end(), cells.begin(), cells.end());
    places.at(i) = name == names.end() ? absent : std::find(cells.begin(), cells.end(), *name) - cells.begin();
  }
  return places;
}

// The first column that a box needs and that these places lack.
const char* lacking_column(const Places& places) {
  const auto lacks = [&](auto... names) { return ((places[names] == absent) && ...); };
  if (lacks(column::frame)) return "frame";
  if (lacks(column::left, column::centre_x)) return "left";
  if (lacks(column::top, column::centre_y)) return "top";
  if (lacks(column::width) && (lacks(column::left) || lacks(column::right))) return "width";
  return lacks(column::height) && (lacks(column::top) || lacks(column::bottom)) ? "height" : nullptr;
}

bool is_whole(double value) { return value == std::floor(value) && std::abs(value) <= 1e9; }

// Such as "(1)", or a digit after a typographic minus.
bool is_misspelt_number(std::string_view word) {
  const std::string plain = plain_name(word.substr(word.starts_with("\xE2\x88\x92") ? 3 : 0));
  return !plain.empty() && plain.find_first_not_of("0123456789") == std::string::npos;
}

class BoxReader {
 public:
  BoxReader(const Path& file, std::optional<BoxLayout> expected) : table_{file}, expected_(expected) {}

  bool take_header(const TableRow& line) {
    const Places places = places_named(line);
    if (line.cells.size() < 5 || std::count(places.begin(), places.end(), absent) > column::count - 2) return false;
    header_ = places;
    header_line_ = line.line;
    return true;
  }

  void take_row(const TableRow& line) {
    if (table_.rows.empty()) choose_places(line);
    if (line.may_split_numbers && line.cells.size() >= 9) refuse_split_numbers(line);
    BoxRow row{.line = static_cast<int>(line.line), .frame = line.whole(places_[column::frame], 0, INT_MAX)};
    if (!header_ || line.has(places_[column::id])) row.id = line.whole(places_[column::id], -1, INT_MAX);
    std::tie(row.box.left, row.box.right) = span(line, column::left, column::right, column::centre_x, column::width);
    std::tie(row.box.top, row.box.bottom) = span(line, column::top, column::bottom, column::centre_y, column::height);
    if (line.has(places_[column::score])) row.score = static_cast<float>(line.number(places_[column::score]));
    take_class(line, row);
    // Words in these places are further columns.
    const auto level = [&](column::Name name) {
      return static_cast<float>(std::clamp(line.find_number(places_.at(name)).value_or(-1), -1e9, 1e9));
    };
    row.visibility = level(column::visibility);
    row.truncation = level(column::truncation);
    row.occlusion = level(column::occlusion);
    has_tenth_ = has_tenth_ || line.find_number(9);
    table_.rows.push_back(row);
  }

  BoxTable finish() {
    if (!header_ && table_.layout != BoxLayout::kitti) interpret_last_columns();
    if (header_ && places_[column::truncation] != absent && places_[column::occlusion] != absent)
      table_.layout = table_.class_names.empty() ? BoxLayout::visdrone : BoxLayout::kitti;
    if (expected_ == BoxLayout::visdrone && table_.layout == BoxLayout::mot) table_.layout = BoxLayout::visdrone;
    const auto is_share = [](const BoxRow& row) { return row.box.right < 2 && row.box.bottom < 2; };
    if (every(is_share) && !every([](const BoxRow& row) { return is_whole(row.box.right - row.box.left); }))
      table_.refuse(table_.rows[0], "all its boxes are shares of the picture. Multiply them by its width and height");
    return std::move(table_);
  }

 private:
  template <class Test>
  bool every(const Test& test) const {
    return std::all_of(table_.rows.begin(), table_.rows.end(), test);
  }

  // A header in other words changes nothing, as long as the words that are known stand where they would without it.
  void choose_places(const TableRow& first) {
    const bool has_word = first.has(2) && !first.find_number(2);
    const bool is_long = first.cells.size() >= 17;
    const bool is_kitti =
        expected_ == BoxLayout::kitti ? is_long || (has_word && first.cells.size() >= 10) : is_long && has_word;
    places_ = is_kitti ? kitti_places : mot_places;
    const auto agrees = [&](size_t columns) {
      return std::equal(header_->begin(), header_->begin() + columns, places_.begin(),
                        [](size_t named, size_t usual) { return named == absent || named == usual; });
    };
    if (header_ && lacking_column(*header_) != nullptr && agrees(column::count)) header_.reset();
    if (!header_) {
      if (expected_ == BoxLayout::visdrone && first.cells.size() == 8)
        first.refuse(
            "it has 8 fields, as VisDrone's labels of still pictures do. Convert those to YOLO's, or add a header");
      table_.layout = is_kitti ? BoxLayout::kitti : BoxLayout::mot;
      return;
    }
    if (const char* name = lacking_column(*header_))
      TableRow{first.file, first.form, header_line_}.refuse(text("the header names no column '", name, "'"));
    if ((*header_)[column::id] == absent && agrees(column::score) &&
        std::count(header_->begin(), header_->end(), 1) == 0)
      (*header_)[column::id] = 1;
    places_ = *header_;
  }

  // Decimal commas give rows of several lengths, or put sizes where a score and a visibility belong.
  void refuse_split_numbers(const TableRow& line) {
    size_t fields = line.cells.size();
    while (fields > 0 && !line.find_number(fields - 1)) --fields;
    const bool has_sizes = fields > 10 && line.find_number(6) > 1.0 && line.find_number(8) > 2.0;
    if (header_ || table_.layout == BoxLayout::kitti || fields < 9) return;
    if (first_fields_ == 0) first_fields_ = fields;
    if (fields == first_fields_ && !has_sizes) return;
    line.refuse(text("it has ", fields, " fields", has_sizes ? "" : text(", and an earlier line has ", first_fields_),
                     ". If its numbers have decimal commas, separate them with semicolons. Otherwise add a header"));
  }

  std::pair<double, double> span(const TableRow& line, column::Name start, column::Name end, column::Name centre,
                                 column::Name length) const {
    const auto number = [&](column::Name name) { return line.number(places_.at(name)); };
    const double from = places_.at(start) != absent ? number(start) : number(centre) - number(length) / 2;
    return {from, places_.at(start) != absent && places_.at(end) != absent ? number(end) : from + number(length)};
  }

  void take_class(const TableRow& line, BoxRow& row) {
    for (const size_t place : {places_[column::category], places_[column::category_name]}) {
      if (!line.has(place)) continue;
      if (const std::optional<double> number = line.find_number(place); !number) {
        const auto [entry, is_new] = names_.emplace(line.cells[place], names_.size());
        if (is_new && place == places_[column::category] && is_misspelt_number(entry->first)) line.number(place);
        if (is_new) table_.class_names.push_back(entry->first);
        row.class_name = entry->second;
      } else if (header_ || (is_whole(*number) && *number >= -1)) {
        row.class_number = line.whole(place, -1, INT_MAX);
      } else {
        is_eighth_a_class_ = false;
      }
    }
  }

  // After the score come MOT17's class and visibility, VisDrone's class, truncation and occlusion, or MOT15's place in
  // the world, and any of them may be followed by more.
  void interpret_last_columns() {
    const auto is_level = [](float value) { return value == 0 || value == 1 || value == 2; };
    const auto fits_visdrone = [&](const BoxRow& row) {
      return row.class_number >= 0 && row.class_number <= 11 && is_level(row.truncation) && is_level(row.occlusion);
    };
    const auto fits_mot17 = [](const BoxRow& row) { return row.visibility >= -1 && row.visibility <= 1; };
    const auto is_like_first = [&](const BoxRow& row) { return row.class_number == table_.rows[0].class_number; };
    if (is_eighth_a_class_ && has_tenth_) {
      // MOT17 counts only people, who are class 1 in both.
      if (!expected_ && every(fits_visdrone) && !every([](const BoxRow& row) { return row.class_number == 0; }) &&
          !every([](const BoxRow& row) { return row.class_number == 1 || (row.class_number > 1 && row.score == 0); })) {
        table_.layout = BoxLayout::visdrone;
      } else if (!expected_ && !every(fits_mot17) && !every(is_like_first)) {
        table_.refuse(table_.rows[0],
                      "field 8 could be a class, or begin a place in the world. Add a header that names the columns, "
                      "such as frame,id,left,top,width,height,score,class");
      } else if (!expected_ && every(is_like_first) && (!every(fits_mot17) || table_.rows[0].class_number == 0)) {
        is_eighth_a_class_ = false;
      }
    }
    const bool has_visibility = is_eighth_a_class_ && every(fits_mot17) &&
                                !(has_tenth_ && every([](const BoxRow& row) { return is_whole(row.visibility); }));
    for (BoxRow& row : table_.rows) {
      if (!is_eighth_a_class_) row.class_number = -1;
      if (!has_visibility) row.visibility = -1;
    }
  }

  BoxTable table_;
  std::optional<BoxLayout> expected_;
  std::optional<Places> header_;
  int64_t header_line_ = 0;
  Places places_{};
  std::map<std::string, int> names_;
  size_t first_fields_ = 0;
  bool has_tenth_ = false, is_eighth_a_class_ = true;
};

BoxTable read_json_tracks(const Path& file) try {
  BoxTable table{file};
  const auto whole = [](const nlohmann::json& value) {
    return static_cast<int>(std::clamp(value.get<double>(), -1.0, 1e9));
  };
  const nlohmann::json frames = nlohmann::json::parse(read_file(file));
  for (size_t frame = 0; frame < frames.size(); ++frame) {
    for (const nlohmann::json& entry : frames.at(frame)) {
      auto sides = entry.at("bbox").get<std::array<double, 4>>();
      for (double& side : sides) side = std::clamp(side, -1e9, 1e9);
      table.rows.push_back({.box = {sides[0], sides[1], sides[2], sides[3]},
                            .line = 1,
                            .frame = static_cast<int>(frame) + 1,
                            .id = whole(entry.at("tracking_id")),
                            .class_number = whole(entry.at("class")),
                            .score = static_cast<float>(std::clamp(entry.value("score", 1.0), -1e9, 1e9))});
    }
  }
  return table;
} catch (const nlohmann::json::exception& error) {
  fail("cannot read ", file.string(),
       " as a list of frames, each a list of objects with tracking_id, class and bbox: ", error.what(),
       ". Give the boxes in that form, or as a table.");
}

}  // namespace

int BoxTable::first_frame() const {
  const bool has_zero = std::any_of(rows.begin(), rows.end(), [](const BoxRow& row) { return row.frame == 0; });
  return has_zero || layout == BoxLayout::kitti ? 0 : 1;
}

void BoxTable::refuse(const BoxRow& row, const std::string& why) const {
  fail(file.string(), ", line ", row.line, ": ", why, ".");
}

BoxTable read_box_table(const Path& file, std::optional<BoxLayout> expected) {
  if (extension_of(file) == ".json") return read_json_tracks(file);
  BoxReader reader(file, expected);
  for_table_rows(
      file, box_form, [&](const TableRow& line) { reader.take_row(line); },
      [&](const TableRow& line) { return reader.take_header(line); });
  return reader.finish();
}

}  // namespace kinet
