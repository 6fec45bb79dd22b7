#include <kinet/train/metrics/assignment.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <tuple>

namespace kinet {
namespace {

// The Hungarian method on a sparse graph: each row in turn joins by a shortest augmenting path, under prices that keep
// every cost from being negative. Each row also has a column of its own, which gains nothing and leaves it unmatched.
class Matcher {
 public:
  explicit Matcher(std::vector<Edge> edges) : edges_(std::move(edges)) {
    int rows = 0;
    int columns = 0;
    for (const Edge& edge : edges_) {
      rows = std::max(rows, edge.row + 1);
      columns = std::max(columns, edge.column + 1);
    }
    for (int row = 0; row < rows; ++row) edges_.push_back({row, columns + row, 0});
    row_starts_.resize(rows + 1);
    for (const Edge& edge : edges_) ++row_starts_[edge.row];
    std::partial_sum(row_starts_.begin(), row_starts_.end(), row_starts_.begin());
    by_row_.resize(edges_.size());
    for (int i = static_cast<int>(edges_.size()); i-- > 0;) by_row_[--row_starts_[edges_[i].row]] = i;
    chosen_.assign(rows, -1);
    columns_.resize(columns + rows);
    for (int row = 0; row < rows; ++row) add_row(row);
  }

  /// Each row's edge.
  const std::vector<int>& chosen() const { return chosen_; }

 private:
  struct Column {
    double price = 0;
    int owner = -1;
    // These three are for one search.
    double distance = INFINITY;
    int reached_by = -1;
    bool settled = false;
  };
  /// Of equally near columns a free one comes first, which ends the search.
  using Candidate = std::tuple<double, bool, int>;

  double cost(int edge) const { return columns_[edges_[edge].column].price - edges_[edge].gain; }

  void add_row(int first) {
    queue_.clear();
    touched_.clear();
    double nearest_free = INFINITY;  // No farther column can be on the path.
    const auto reach_from = [&](int row, double start) {
      for (int i = row_starts_[row]; i < row_starts_[row + 1]; ++i) {
        const int edge = by_row_[i];
        Column& column = columns_[edges_[edge].column];
        const double distance = start + cost(edge);
        if (!(distance < nearest_free) || column.settled || !(distance < column.distance)) continue;
        if (column.reached_by < 0) touched_.push_back(edges_[edge].column);
        if (column.owner < 0) nearest_free = distance;
        column.distance = distance;
        column.reached_by = edge;
        queue_.emplace_back(distance, column.owner >= 0, edges_[edge].column);
        std::push_heap(queue_.begin(), queue_.end(), std::greater());
      }
    };
    reach_from(first, 0);
    int end = 0;
    while (true) {
      std::pop_heap(queue_.begin(), queue_.end(), std::greater());
      end = std::get<2>(queue_.back());
      queue_.pop_back();
      Column& column = columns_[end];
      if (column.owner < 0) break;
      if (column.settled) continue;
      column.settled = true;
      reach_from(column.owner, column.distance - cost(chosen_[column.owner]));
    }
    const double length = columns_[end].distance;
    for (int at = end; at >= 0;) {
      const int edge = columns_[at].reached_by;
      const int row = columns_[at].owner = edges_[edge].row;
      at = row == first ? -1 : edges_[chosen_[row]].column;
      chosen_[row] = edge;
    }
    for (const int place : touched_) {
      Column& column = columns_[place];
      column = {column.price + (column.settled ? length - column.distance : 0), column.owner};
    }
  }

  std::vector<Edge> edges_;
  std::vector<int> by_row_, row_starts_;  // The edges' places in the order of their rows, and where each row begins.
  std::vector<Candidate> queue_;          // These two are for one search.
  std::vector<int> touched_;
  std::vector<int> chosen_;
  std::vector<Column> columns_;
};

}  // namespace

std::vector<int> best_matching(const std::vector<Edge>& edges) {
  std::vector<int> chosen = Matcher(edges).chosen();
  std::erase_if(chosen, [&](int edge) { return edge >= std::ssize(edges) || !(edges[edge].gain > 0); });
  return chosen;
}

}  // namespace kinet
