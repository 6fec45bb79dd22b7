#pragma once

#include <vector>

namespace kinet {

/// A row and a column that may be matched, and what that gains.
struct Edge {
  int row, column;
  double gain;
};

/// The places in `edges` of the matching with the greatest total gain, in which each row and each column is at most
/// once. The time follows the number of edges that compete with each other.
std::vector<int> best_matching(const std::vector<Edge>& edges);

}  // namespace kinet
