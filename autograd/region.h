#pragma once

#include <kinet/core/base/layout.h>

#include <optional>
#include <vector>

namespace kinet {

/// A range of indices on each axis of a storage. The ends are excluded.
struct Block {
  Shape begin;
  Shape end;

  static Block whole(const Shape& storage);
  /// The block that holds exactly the elements of `view`, if there is one.
  static std::optional<Block> of(const Layout& view, const Shape& storage);

  int64_t volume() const;
  Layout view(const Shape& storage) const;
};

/// A set of a storage's elements. A gradient uses it to know which of its parts nothing has written yet.
class Region {
 public:
  /// Takes the block's elements out of the set, and returns those that were in it.
  std::vector<Block> remove(const Block& block);
  void add(const Block& block);
  int64_t volume() const;

 private:
  std::vector<Block> blocks_;  // No two overlap.
};

}  // namespace kinet
