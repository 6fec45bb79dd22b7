#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/files/table.h>

#include <algorithm>
#include <cmath>

namespace kinet {
namespace {

using Cells = std::vector<std::string_view>;

constexpr size_t fewest_columns = 5;

bool has_any(std::string_view word, std::string_view letters) {
  return std::any_of(letters.begin(), letters.end(), [&](char letter) { return word.find(letter) != word.npos; });
}

// With a space among the separators, a run of them counts as one. A quote inside a quoted cell stays doubled.
void split_line(std::string_view line, std::string_view separators, Cells& cells) {
  const bool joins_runs = separators.starts_with(' ');
  const auto separates = [&](char letter) {
    return letter == separators[0] || (joins_runs && separators.find(letter) != separators.npos);
  };
  cells.clear();
  bool quoted = false;
  for (size_t start = 0, i = 0; i <= line.size(); ++i) {
    if (i < line.size() && line[i] == '"' &&
        (quoted || trim(line.substr(start, i - start)).empty() || line[i - 1] == '"'))
      quoted = !quoted;
    if (i < line.size() && (quoted || !separates(line[i]))) continue;
    const std::string_view cell = trim(line.substr(start, i - start));
    start = i + 1;
    if (cell.size() > 1 && cell.front() == '"' && cell.back() == '"') {
      cells.push_back(trim(cell.substr(1, cell.size() - 2)));
    } else if (!joins_runs || !cell.empty()) {
      cells.push_back(cell);
    }
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
}

// Gives the separator that it chose. Where a line has another one, its commas are decimal ones.
char split_row(std::string_view line, Cells& cells) {
  // A spreadsheet that took the line for one cell has quoted it.
  if (const std::string_view whole = trim(line); whole.starts_with('"') && whole.find('"', 1) == whole.size() - 1)
    line = whole.substr(1, whole.size() - 2);
  const auto fits = [&](const auto& holds_several) {
    return cells.size() >= fewest_columns && std::none_of(cells.begin(), cells.end(), holds_several);
  };
  for (const char separator : {';', '|', '\t', ','}) {
    if (line.find(separator) == line.npos) continue;
    split_line(line, {&separator, 1}, cells);
    const bool has_gaps = has_any(line, " \t");
    const auto holds_several = [&](std::string_view cell) {
      const size_t gap = has_gaps ? cell.find_first_of(" \t") : cell.npos;
      return (gap != cell.npos && cell_number(cell.substr(0, gap))) || (separator == '\t' && cell.ends_with(','));
    };
    if (cells.empty() || fits(holds_several)) return separator;
  }
  split_line(line, " \t", cells);
  if (fits([](std::string_view cell) { return std::count(cell.begin(), cell.end(), ',') > 1 || cell.ends_with(','); }))
    return ' ';
  split_line(line, " \t,;", cells);
  return ',';
}

// Under a header, most of a row may be words.
bool is_data(const Cells& cells, bool has_header) {
  const auto numbers =
      std::count_if(cells.begin(), cells.end(), [](std::string_view cell) { return cell_number(cell).has_value(); });
  return (numbers >= 4 && (has_header || 2 * numbers >= std::ssize(cells))) ||
         (numbers > 1 && numbers == std::ssize(cells));
}

}  // namespace

std::vector<std::string> split_cells(std::string_view line, char separator) {
  Cells cells;
  split_line(line, separator == ' ' ? " \t" : std::string_view(&separator, 1), cells);
  std::vector<std::string> words(cells.begin(), cells.end());
  for (std::string& word : words) {
    for (size_t at = 0; (at = word.find("\"\"", at)) != word.npos;) word.erase(++at, 1);
  }
  return words;
}

std::optional<double> cell_number(std::string_view cell) {
  cell.remove_prefix(cell.starts_with('+') ? 1 : 0);
  if (const std::optional<double> number = parse_number<double>(cell)) return number;
  std::string pointed(cell);
  std::replace(pointed.begin(), pointed.end(), ',', '.');
  return parse_number<double>(pointed);
}

std::string tidy_name(std::string_view name) {
  std::string spaced(name);
  for (size_t at = 0; (at = spaced.find("\xC2\xA0", at)) != spaced.npos;) spaced.replace(at, 2, " ");
  return std::string(trim(spaced));
}

std::string plain_name(std::string_view name) {
  std::string plain = lower_case(tidy_name(name));
  std::erase_if(plain, [](unsigned char letter) { return letter < 128 && std::isalnum(letter) == 0; });
  return plain;
}

void TableRow::refuse(const std::string& why) const {
  fail(file.string(), ", line ", line, ": ", why, ". Each line should hold ", form, ".");
}

std::string_view TableRow::word(size_t column) const {
  if (column >= cells.size()) refuse(text("it has only ", cells.size(), " fields"));
  if (cells[column].empty()) refuse(text("field ", column + 1, " is empty"));
  return cells[column];
}

double TableRow::number(size_t column) const {
  const double value = cell_number(word(column)).value_or(NAN);
  if (!(std::abs(value) <= 1e9))
    refuse(text("field ", column + 1, ", '", word(column).substr(0, 40), "', is not a number up to 1e9"));
  return value;
}

int TableRow::whole(size_t column, int low, int high) const {
  const double value = cell_number(word(column)).value_or(NAN);
  if (!(value >= low && value <= high) || value != std::floor(value)) {
    refuse(text("field ", column + 1, ", '", word(column).substr(0, 40), "', is not a whole number from ", low, " to ",
                high));
  }
  return static_cast<int>(value);
}

void for_table_rows(const Path& file, const char* form, const std::function<void(const TableRow&)>& visit,
                    const std::function<bool(const TableRow&)>& take_header) {
  TableRow row{file, form};
  bool begun = false;
  bool has_header = false;
  bool has_title = false;
  for_lines(file, [&](std::string_view line) {
    ++row.line;
    const bool is_comment = trim(line).starts_with('#');
    row.may_split_numbers =
        split_row(is_comment ? trim(line).substr(1) : line, row.cells) == ',' && line.find('.') == line.npos;
    if (row.cells.empty() || (is_comment && (begun || is_data(row.cells, has_header)))) return;
    begun = begun || is_data(row.cells, has_header);
    if (begun) {
      visit(row);
    } else if (take_header && take_header(row)) {
      has_header = true;
    } else {
      has_title = has_title || !is_comment;
    }
  });
  if (!begun && has_title && !has_header)
    TableRow{file, form, 1}.refuse("neither it nor any later line is a row of numbers");
}

}  // namespace kinet
