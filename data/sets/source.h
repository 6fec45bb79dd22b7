#pragma once

#include <kinet/core/base/api.h>
#include <kinet/data/files/file.h>

#include <algorithm>
#include <map>

namespace kinet {

/// One term of a mix such as `vimeo+3*mine`.
struct KINET_API DataSource {
  std::string name;                  ///< As the user knows it. "synthetic" is built in.
  Path path;                         ///< Absolute. Empty for a set that needs no root.
  std::vector<std::string> options;  ///< The words after the name, such as "test".
  int repeats = 1;

  /// The name with its options.
  std::string label() const;

  bool operator==(const DataSource& other) const = default;
};

inline bool has_option(const DataSource& source, const std::string& word) {
  return std::find(source.options.begin(), source.options.end(), word) != source.options.end();
}

/// Which part of a set is meant when its options do not say.
enum class Split : uint8_t { train, test };

/// The folder or list of each name.
using Roots = std::map<std::string, Path>;

/// Reads entries of the form NAME=PATH.
KINET_API Roots parse_roots(const std::vector<std::string>& entries);

/// Reads PTLFlow's syntax: terms joined by `+`, each a name with `-options` or a path, times a whole number.
KINET_API std::vector<DataSource> parse_mix(const std::string& mix, const Roots& roots);

}  // namespace kinet
