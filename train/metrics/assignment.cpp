#include <kinet/train/metrics/assignment.h>

#include <algorithm>
#include <cmath>
#include <queue>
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
    edges_of_row_.resize(rows);
    for (int i = 0; i < std::ssize(edges_); ++i) edges_of_row_[edges_[i].row].push_back(i);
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
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
    std::vector<int> touched;
    const auto reach_from = [&](int row, double start) {
      for (const int edge : edges_of_row_[row]) {
        Column& column = columns_[edges_[edge].column];
        if (column.settled || !(start + cost(edge) < column.distance)) continue;
        if (column.reached_by < 0) touched.push_back(edges_[edge].column);
        column.distance = start + cost(edge);
        column.reached_by = edge;
        queue.emplace(column.distance, column.owner >= 0, edges_[edge].column);
      }
    };
    reach_from(first, 0);
    int end = 0;
    while (true) {
      end = std::get<2>(queue.top());
      queue.pop();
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
    for (const int place : touched) {
      Column& column = columns_[place];
      column = {column.price + (column.settled ? length - column.distance : 0), column.owner};
    }
  }

  std::vector<Edge> edges_;
  std::vector<std::vector<int>> edges_of_row_;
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
