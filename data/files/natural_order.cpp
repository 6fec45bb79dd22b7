#include <kinet/core/base/parse.h>
#include <kinet/data/files/file.h>
#include <kinet/data/files/natural_order.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace kinet {
namespace {

constexpr std::string_view all_digits = "0123456789";

/// Digits in a name, with what may be their sign and their fraction.
struct Numeral {
  size_t name;      ///< Its index.
  size_t position;  ///< Of its first character.
  bool dash = false;
  std::string_view whole;
  std::string_view tail;  ///< The digits behind a dot.

  size_t length() const { return (dash ? 1 : 0) + whole.size() + (tail.empty() ? 0 : 1 + tail.size()); }
  bool is_zero() const {
    return whole.find_first_not_of('0') == std::string::npos && tail.find_first_not_of('0') == std::string::npos;
  }
};

std::string_view digits_at(std::string_view name, size_t position) {
  name.remove_prefix(std::min(position, name.size()));
  return name.substr(0, name.find_first_not_of(all_digits));
}

// The numerals that play the same part in their names, by what comes before them, with a slash for each earlier one.
std::map<std::string, std::vector<Numeral>> numerals_by_place(const std::vector<std::string>& names) {
  std::map<std::string, std::vector<Numeral>> places;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string_view name = names[i];
    const auto tail_at = [&](size_t dot) { return name.substr(dot).starts_with('.') ? digits_at(name, dot + 1) : ""; };
    std::string before;
    for (size_t end = 0, start = 0; (start = name.find_first_of(all_digits, end)) != std::string::npos;) {
      const bool dash = start > (end == 0 ? 0 : end + 1) && name[start - 1] == '-';  // Not that of a date.
      Numeral numeral{i, start - (dash ? 1 : 0), dash, digits_at(name, start)};
      const size_t dot = start + numeral.whole.size();
      numeral.tail = tail_at(dot);
      if (!numeral.tail.empty() && !tail_at(dot + 1 + numeral.tail.size()).empty()) numeral.tail = {};  // As in 1.2.3.
      before += lower_case(std::string(name.substr(end, numeral.position - end)));
      places[before].push_back(numeral);
      before += '/';
      end = numeral.position + numeral.length();
    }
  }
  // Beside shot--1, the dash of shot-1 is no part of the numeral.
  for (auto& [before, numerals] : places) {
    const auto longer = places.find(before + "-");
    if (longer == places.end()) continue;
    for (const Numeral& numeral : numerals) {
      if (numeral.dash)
        longer->second.push_back({numeral.name, numeral.position + 1, false, numeral.whole, numeral.tail});
    }
    std::erase_if(numerals, [](const Numeral& numeral) { return numeral.dash; });
  }
  return places;
}

// A dash is a sign if it has a separator of its own, or if the numbers go on without it. Nobody counts to minus zero.
bool dashes_are_signs(const std::string& before, const std::vector<Numeral>& numerals) {
  int64_t evidence = before.empty() || before.ends_with('_') || before.ends_with('=') ? 2 : 0;
  for (const Numeral& numeral : numerals) {
    if (numeral.dash && numeral.is_zero() && numeral.tail.empty()) return false;
    evidence += numeral.dash ? 0 : numeral.is_zero() ? 2 : 1;
  }
  return evidence >= 2;
}

// The longest step between the tails of one whole number, over the shortest.
double unevenness(const std::vector<Numeral>& numerals, bool as_fractions) {
  std::map<std::string_view, std::map<std::string_view, double>> tails;
  for (const Numeral& numeral : numerals) {
    tails[numeral.whole][numeral.tail] =
        parse_number<double>(text(as_fractions ? "0." : "0", numeral.tail)).value_or(0);
  }
  double shortest = INFINITY;
  double longest = 0;
  for (const auto& entry : tails) {
    std::vector<double> values;
    for (const auto& tail : entry.second) values.push_back(tail.second);
    std::sort(values.begin(), values.end());
    for (size_t i = 1; i < values.size(); ++i) {
      shortest = std::min(shortest, values[i] - values[i - 1]);
      longest = std::max(longest, values[i] - values[i - 1]);
    }
  }
  return longest / std::max(shortest, 1e-30);
}

// Among tails of several lengths, only a fraction begins with a zero, and only a count ends with one. Failing that,
// they are what gives the more even steps.
bool tails_are_fractions(const std::string& before, const std::vector<Numeral>& numerals) {
  bool leading = false;
  bool trailing = false;
  for (const Numeral& numeral : numerals) {
    leading = leading || (numeral.tail.size() > 1 && numeral.tail.starts_with('0'));
    trailing = trailing || (numeral.tail.size() > 1 && numeral.tail.ends_with('0'));
  }
  if (leading != trailing) return leading;
  return unevenness(numerals, true) <= unevenness(numerals, false) * (before.ends_with('.') ? 0.99 : 1.01);
}

}  // namespace

// Each numeral with a sign or a tail is spelt so that `natural_less` orders it: with a fixed width, and if it is
// negative, with each digit taken from 9.
void sort_naturally(std::vector<std::string>& names) {
  std::vector<std::map<size_t, std::pair<size_t, std::string>, std::greater<>>> spellings(names.size());
  for (const auto& [before, numerals] : numerals_by_place(names)) {
    size_t whole_width = 0;
    size_t tail_width = 0;
    bool has_dash = false;
    for (const Numeral& numeral : numerals) {
      whole_width = std::max(whole_width, numeral.whole.size());
      tail_width = std::max(tail_width, numeral.tail.size());
      has_dash = has_dash || numeral.dash;
    }
    const bool signs = has_dash && dashes_are_signs(before, numerals);
    if (!signs && tail_width == 0) continue;
    const bool fractions = tail_width > 0 && tails_are_fractions(before, numerals);
    for (const Numeral& numeral : numerals) {
      std::string digits = std::string(whole_width - numeral.whole.size(), '0').append(numeral.whole);
      digits += numeral.tail;
      digits.insert(fractions ? digits.size() : whole_width, tail_width - numeral.tail.size(), '0');
      if (signs && numeral.dash) {
        for (char& digit : digits) digit = static_cast<char>('9' - digit + '0');
      }
      const char* lead = signs ? numeral.dash ? "0" : "1" : numeral.dash ? "-" : "";
      spellings[numeral.name][numeral.position] = {numeral.length(), lead + digits};
    }
  }
  std::vector<std::pair<std::string, std::string>> keyed;
  keyed.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    std::string key = names[i];
    for (const auto& [position, spelling] : spellings[i]) key.replace(position, spelling.first, spelling.second);
    keyed.emplace_back(std::move(key), std::move(names[i]));
  }
  std::sort(keyed.begin(), keyed.end(), [](const auto& a, const auto& b) {
    return a.first == b.first ? a.second < b.second : natural_less(a.first, b.first);
  });
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::move(keyed[i].second);
}

}  // namespace kinet
