#pragma once

#include <kinet/core/base/shape.h>

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kinet {

/// The number that is the whole of `word`, in any locale.
template <class Number>
std::optional<Number> parse_number(std::string_view word) {
  Number value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return value;
}

/// The pieces between separators, empty ones included.
inline std::vector<std::string> split(std::string_view line, char separator) {
  std::vector<std::string> pieces(1);
  for (const char letter : line) {
    if (letter == separator) {
      pieces.emplace_back();
    } else {
      pieces.back() += letter;
    }
  }
  return pieces;
}

/// Reads WIDTHxHEIGHT, or one number for a square. Both are positive.
inline std::optional<Size> parse_size(std::string_view word) {
  const std::vector<std::string> sides = split(word, 'x');
  const Size size{parse_number<int>(sides.front()).value_or(0), parse_number<int>(sides.back()).value_or(0)};
  return sides.size() <= 2 && size.width > 0 && size.height > 0 ? std::optional(size) : std::nullopt;
}

/// Without white space at either end.
inline std::string_view trim(std::string_view word) {
  const auto is_space = [](char letter) { return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n'; };
  while (!word.empty() && is_space(word.front())) word.remove_prefix(1);
  while (!word.empty() && is_space(word.back())) word.remove_suffix(1);
  return word;
}

/// Only ASCII letters change.
inline std::string lower_case(std::string word) {
  for (char& letter : word) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return word;
}

}  // namespace kinet
