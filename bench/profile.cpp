#include <fmt/format.h>
#include <kinet/bench/profile.h>
#include <kinet/core/base/error.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

namespace kinet::apps {
namespace {

struct Sums {
  int kernels = 0;
  double seconds = 0;
  double products = 0;
  double bytes = 0;
};

std::string table(const char* title, const std::vector<Profiler::Entry>& entries, bool by_layer) {
  std::map<std::string, Sums> groups;
  for (const Profiler::Entry& entry : entries) {
    const std::string name = by_layer ? text(entry.site) : text(entry.site.op, entry.site.backward ? " backward" : "");
    for (Sums* sums : {&groups[name], &groups["all"]}) {
      *sums = {sums->kernels + 1, sums->seconds + entry.seconds, sums->products + static_cast<double>(entry.products),
               sums->bytes + static_cast<double>(entry.bytes)};
    }
  }
  std::vector<std::pair<std::string, Sums>> rows(groups.begin(), groups.end());
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& a, const auto& b) { return a.second.seconds > b.second.seconds; });
  std::string out = fmt::format("{:>9} {:>6} {:>7} {:>8} {:>8} {:>7}  {}\n", "ms", "share", "kernels", "MB", "GFLOP/s",
                                "GB/s", title);
  for (const auto& [name, sums] : rows) {
    out += fmt::format("{:9.2f} {:5.1f}% {:7} {:8.1f} {:8.1f} {:7.1f}  {}\n", 1e3 * sums.seconds,
                       100 * sums.seconds / groups["all"].seconds, sums.kernels, 1e-6 * sums.bytes,
                       2e-9 * sums.products / sums.seconds, 1e-9 * sums.bytes / sums.seconds, name);
  }
  return out;
}

}  // namespace

std::string profile_tables(const std::vector<Profiler::Entry>& entries) {
  return table("layer", entries, true) + "\n" + table("op", entries, false);
}

std::string kernel_table(const KernelTallies& kernels) {
  std::vector<std::pair<std::string_view, LaunchTally>> rows{{"all", {}}};
  for (const auto& [name, work] : kernels) {
    rows.front().second = rows.front().second + work;
    if (work != LaunchTally()) rows.emplace_back(name, work);
  }
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& a, const auto& b) { return a.second.bytes > b.second.bytes; });
  std::string out = fmt::format("{:>9} {:>9}  {}\n", "launches", "MB", "kernel");
  for (const auto& [name, work] : rows)
    out += fmt::format("{:9} {:9.1f}  {}\n", work.launches, 1e-6 * static_cast<double>(work.bytes), name);
  return out;
}

std::string chrome_trace(const std::vector<Profiler::Entry>& entries) {
  nlohmann::json events = nlohmann::json::array();
  for (const Profiler::Entry& entry : entries) {
    events.push_back(
        {{"name", text(entry.site)},
         {"ph", "X"},
         {"pid", 0},
         {"tid", 0},
         {"ts", 1e6 * entry.start},
         {"dur", 1e6 * entry.seconds},
         {"args", {{"input", text(entry.site.inputs[0])}, {"products", entry.products}, {"bytes", entry.bytes}}}});
  }
  return nlohmann::json{{"traceEvents", events}}.dump() + "\n";
}

}  // namespace kinet::apps
