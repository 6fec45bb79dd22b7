#pragma once

#include <kinet/data/files/file.h>

#include <optional>

// Tables of numbers, as tools and spreadsheets save them.
namespace kinet {

/// The cells of a line between separators, without their quotes and the empty ones at the end. A space stands for any
/// run of white space.
std::vector<std::string> split_cells(std::string_view line, char separator);

/// A cell's number, which may have a decimal point or a decimal comma.
std::optional<double> cell_number(std::string cell);

struct TableForm {
  const char* words;  ///< What a line should hold, for errors.
  /// What a header may call each column: names in lower case without punctuation, with spaces between them.
  std::vector<std::string_view> names = {};
  size_t ordered = SIZE_MAX;  ///< Only a header can give the columns from here on.
};

class TableRow {
 public:
  TableRow(const Path& file, int64_t line, const TableForm& form, std::vector<std::string> cells,
           const std::vector<size_t>& places)
      : file_(file), line_(line), form_(form), cells_(std::move(cells)), places_(places) {}

  size_t size() const { return cells_.size(); }
  bool has_header() const { return !places_.empty(); }
  /// Whether the column is there, and not empty.
  bool has(size_t column) const { return place_of(column) < size() && !cells_[place_of(column)].empty(); }
  /// These throw, naming the file and the line, if the field is missing or not of that kind.
  const std::string& word(size_t column) const;
  float number(size_t column) const;
  int whole(size_t column, int low, int high) const;

  [[noreturn]] void refuse(const std::string& why) const;

 private:
  size_t place_of(size_t column) const {
    return has_header() ? places_.at(column) : column < form_.ordered ? column : SIZE_MAX;
  }

  const Path& file_;
  int64_t line_;
  const TableForm& form_;
  std::vector<std::string> cells_;
  const std::vector<size_t>& places_;
};

/// Visits each line that is not empty, a # comment, or a title or a header above the numbers.
void for_table_rows(const Path& file, const TableForm& form, const std::function<void(const TableRow&)>& visit);

}  // namespace kinet
