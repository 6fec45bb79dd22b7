#pragma once

#include <kinet/data/files/file.h>

#include <optional>

// Tables of numbers, as tools and spreadsheets save them.
namespace kinet {

/// The cells of a line between separators, without their quotes and the empty ones at the end. A space stands for any
/// run of white space.
std::vector<std::string> split_cells(std::string_view line, char separator);

/// A cell's number, which may have a decimal point or a decimal comma.
std::optional<double> cell_number(std::string_view cell);

/// A name without spaces at its ends, and with ordinary ones in place of non-breaking ones.
std::string tidy_name(std::string_view name);
/// A name in lower case, without spaces and punctuation, so that two spellings of it compare equal.
std::string plain_name(std::string_view name);

/// A line of a table. Columns count from 0.
struct TableRow {
  const Path& file;
  const char* form;  ///< What a line should hold, for errors.
  int64_t line = 0;
  std::vector<std::string_view> cells = {};
  /// Commas separate its cells and none has a decimal point, so a decimal comma would have made two cells of one.
  bool may_split_numbers = false;

  /// Whether the column is there, and not empty.
  bool has(size_t column) const { return column < cells.size() && !cells[column].empty(); }
  /// Nothing if the cell is missing or not a number.
  std::optional<double> find_number(size_t column) const {
    return has(column) ? cell_number(cells[column]) : std::nullopt;
  }
  /// These throw, naming the file and the line, if the cell is missing or not of that kind.
  std::string_view word(size_t column) const;
  double number(size_t column) const;
  int whole(size_t column, int low, int high) const;

  [[noreturn]] void refuse(const std::string& why) const;
};

/// Visits each line from the first row of numbers on, but for empty ones and # comments. The lines above, comments too,
/// go to `take_header`, which says whether one is a header. The others there are titles.
void for_table_rows(const Path& file, const char* form, const std::function<void(const TableRow&)>& visit,
                    const std::function<bool(const TableRow&)>& take_header = nullptr);

}  // namespace kinet
