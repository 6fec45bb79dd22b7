#include <fmt/format.h>
#include <kinet/apps/progress.h>
#include <kinet/apps/score_table.h>
#include <kinet/data/files/output.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

namespace kinet::apps {
namespace {

using Json = nlohmann::ordered_json;

Json results(const Benchmark& benchmark, const std::vector<double>& sums, int64_t samples) {
  Json row{{"samples", samples}};
  const std::vector<double> values = benchmark.results(sums, static_cast<double>(samples));
  for (size_t i = 0; i < values.size(); ++i) row[benchmark.metrics[i]] = values[i];
  return row;
}

std::string title_of(std::string metric) {
  static const std::map<std::string, std::string> mixed{{"flall", "Fl-all"}, {"deta", "DetA"}, {"assa", "AssA"}};
  if (mixed.contains(metric)) return mixed.at(metric);
  if (!metric.starts_with("px") && metric.size() <= 4)
    std::transform(metric.begin(), metric.end(), metric.begin(), [](unsigned char c) { return std::toupper(c); });
  return metric;
}

// A score that the tallies cannot support is left out.
bool is_left_out(const Benchmark& benchmark, double score) { return benchmark.from_tallies && std::isnan(score); }

std::string scores_in_words(const Benchmark& benchmark, const Json& row) {
  std::string words;
  for (const std::string& metric : benchmark.metrics) {
    const auto score = row[metric].get<double>();
    if (!is_left_out(benchmark, score)) words += fmt::format("  {} {:.4f}", title_of(metric), score);
  }
  return words;
}

// Those of the classes that have a box.
Json class_results(const Benchmark& benchmark, const std::vector<double>& sums) {
  Json rows = Json::object();
  for (size_t i = 0; i < benchmark.classes.size(); ++i) {
    const std::span own = std::span(sums).subspan((i + 1) * benchmark.tallies, benchmark.tallies);
    if (std::all_of(own.begin(), own.end(), [](double tally) { return tally == 0; })) continue;
    const std::string& name = benchmark.classes[i];
    Json& row = rows[rows.contains(name) ? text(name, " (", i + 1, ")") : name];
    row = results(benchmark, {own.begin(), own.end()}, 1);
    row.erase("samples");
  }
  return rows;
}

// A spreadsheet would take a name such as "=1+1" for a formula.
std::string text_cell(const std::string& name) {
  return text('"', name.find_first_of("=+-@\t\r") == 0 ? "'" : "", join(split(name, '"'), "\"\""), '"');
}

}  // namespace

ScoreTable::ScoreTable(const Arguments& arguments)
    : as_json_(arguments.get("json", false)), csv_file_(arguments.get("csv", std::string())) {}

void ScoreTable::begin_set(const Benchmark& benchmark) {
  if (!csv_file_.empty()) require_writable({csv_file_});
  sets_.push_back({benchmark, std::vector<double>(benchmark.width())});
}

void ScoreTable::add_sample(const std::string& name, const std::vector<double>& scores) {
  Set& set = sets_.back();
  if (scores.empty()) {
    ++set.passed_over;
  } else {
    ++set.counted;
  }
  std::transform(scores.begin(), scores.end(), set.sums.begin(), set.sums.begin(), std::plus());
  csv_rows_ += text(text_cell(set.benchmark.name), ",", text_cell(name));
  if (scores.empty()) csv_rows_.append(set.benchmark.metrics.size(), ',');
  for (const double value : scores.empty() ? scores : set.benchmark.results(scores, 1))
    csv_rows_ += is_left_out(set.benchmark, value) ? "," : fmt::format(",{:.9g}", value);
  csv_rows_ += "\n";
}

void ScoreTable::print(const std::string& model) const {
  const Benchmark& first = sets_.front().benchmark;
  std::vector<double> totals(first.from_tallies ? first.tallies : first.width());
  int64_t samples = 0;
  Json sets = Json::array();
  std::string lines;
  for (const auto& [benchmark, sums, counted, passed_over] : sets_) {
    if (counted == 0)
      fail("all the samples of ", benchmark.name, " ", benchmark.why_uncounted,
           ", so there is nothing to score. Check its files.");
    if (passed_over > 0)
      Console().notice(
          text(benchmark.name, ": ", passed_over, " samples ", benchmark.why_uncounted, ", and do not count."));
    std::transform(totals.begin(), totals.end(), sums.begin(), totals.begin(), std::plus());
    samples += counted;
    sets.push_back({{"name", benchmark.name}});
    sets.back().update(results(benchmark, sums, counted));
    lines += text(benchmark.name, ": ", counted, benchmark.from_tallies ? " videos" : " samples",
                  scores_in_words(benchmark, sets.back()),
                  benchmark.rules.empty() ? "" : text("  (by the ", benchmark.rules, " rules)"), "\n");
    if (benchmark.classes.empty()) continue;
    sets.back().update(
        {{"rules", benchmark.rules}, {"notes", benchmark.notes}, {"classes", class_results(benchmark, sums)}});
    for (const auto& row : sets.back()["classes"].items())
      lines +=
          benchmark.classes.size() > 1 ? text("  ", row.key(), ":", scores_in_words(benchmark, row.value()), "\n") : "";
    for (const std::string& note : benchmark.notes) {
      // A note stays with the scores, also in a file. A warning also goes to whoever watches.
      lines += text("  ", note, "\n");
      if (as_json_ || note.starts_with("Warning")) Console().notice(text(benchmark.name, ": ", note));
    }
  }
  Json all{{"model", model}};
  all.update(results(first, totals, samples));
  for (const char* key : {"rules", "classes"}) {
    if (sets.size() == 1 && sets[0].contains(key)) all[key] = sets[0][key];
  }
  all["sets"] = sets;
  std::cout << (as_json_ ? all.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n" : lines);
  if (csv_file_.empty()) return;
  require_writable({csv_file_});
  write_file(csv_file_, {text("set,sample,", join(first.metrics, ","), "\n"), csv_rows_});
}

}  // namespace kinet::apps
