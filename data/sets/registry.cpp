#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/sets/layout.h>

#include <algorithm>

namespace kinet {
namespace {

template <class Set>
std::deque<DatasetInfo<Set>>& registered() {
  static std::deque<DatasetInfo<Set>> all = published_datasets<Set>();
  return all;
}

}  // namespace

template <class Set>
const std::deque<DatasetInfo<Set>>& datasets() {
  return registered<Set>();
}

template <class Set>
void register_dataset(DatasetInfo<Set> info) {
  const auto is_namesake = [&](const DatasetInfo<Set>& other) { return other.name == info.name; };
  if (info.name.empty() || info.name.find_first_of("+*/= ") != std::string::npos || info.name == "synthetic" ||
      std::any_of(datasets<Set>().begin(), datasets<Set>().end(), is_namesake))
    fail("cannot register the data set '", info.name, "'. Give it a name of its own, without spaces, +, *, / or =.");
  if (!info.open) fail("cannot register the data set '", info.name, "'. Give it a function that opens it.");
  registered<Set>().push_front(std::move(info));
}

std::vector<std::string> sets_without_roots() {
  std::vector<std::string> names{"synthetic"};
  const auto add = [&](const auto& all) {
    for (const auto& info : all) {
      if (!info.needs_root) names.push_back(info.name);
    }
  };
  add(datasets<PairSet>());
  add(datasets<TripletSet>());
  add(datasets<ObjectSet>());
  return names;
}

template const std::deque<DatasetInfo<PairSet>>& datasets();
template const std::deque<DatasetInfo<TripletSet>>& datasets();
template const std::deque<DatasetInfo<ObjectSet>>& datasets();
template KINET_API void register_dataset(DatasetInfo<PairSet>);
template KINET_API void register_dataset(DatasetInfo<TripletSet>);
template KINET_API void register_dataset(DatasetInfo<ObjectSet>);

}  // namespace kinet
