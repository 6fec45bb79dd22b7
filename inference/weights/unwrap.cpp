#include <kinet/core/base/parse.h>
#include <kinet/inference/weights/weights.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace kinet {
namespace {

/// The names of all models' parameters.
class KnownNames {
 public:
  KnownNames() {
    for (const ModelInfo& info : models()) {
      const std::unique_ptr<Model> model = info.make(Stream::create(Device::cpu(), {.threads = 1}), std::nullopt);
      for (const Parameter& parameter : model->parameters().list()) {
        const std::string& name = parameter.name;
        names_.insert(name);
        for (size_t dot = 0; (dot = name.find('.', dot + 1)) != std::string::npos;)
          modules_.insert(name.substr(0, dot + 1));
      }
    }
  }

  /// The parameter that `name` stands for once the wrappers around its inner modules are passed over, or nothing. A
  /// wrapper is any word that names no module in its place. Those words are added to `wrappers`.
  std::string find(std::string_view name, std::set<std::string>* wrappers = nullptr) const {
    std::string found;
    std::set<std::string> passed;
    for (size_t dot = 0; (dot = name.find('.')) != std::string::npos; name.remove_prefix(dot + 1)) {
      const std::string word(name.substr(0, dot));
      if (modules_.contains(found + word + ".")) {
        found += word + ".";
      } else if (found.empty() || parse_number<int>(word)) {
        return "";
      } else {
        passed.insert(word);
      }
    }
    if (!names_.contains(found += name)) return "";
    if (wrappers != nullptr) wrappers->merge(passed);
    return found;
  }

 private:
  std::set<std::string> names_;
  std::set<std::string> modules_;  // Each ends in a dot.
};

// Of equally good ones, such as a model and its moving average, the shortest.
std::string likeliest_prefix(const NamedTensors& state, const KnownNames& known) {
  std::map<std::string, int> counts{{"", 0}};
  for (const auto& entry : state) {
    const std::string_view name = entry.first;
    for (size_t start = 0; start < std::min<size_t>(name.size(), 200); ++start) {
      if ((start == 0 || name[start - 1] == '.') && !known.find(name.substr(start, 400)).empty())
        ++counts[std::string(name.substr(0, start))];
    }
  }
  const auto merit = [](const auto& entry) {
    return std::tuple(entry.second, entry.first == "model.", -std::ssize(entry.first));
  };
  return std::max_element(counts.begin(), counts.end(),
                          [&](const auto& a, const auto& b) { return merit(a) < merit(b); })
      ->first;
}

// The parameters tell which words are wrappers, and buffers and optional parts lose the same words. A tensor whose new
// name is taken keeps its own, so that it is reported.
void drop_inner_wrappers(NamedTensors& state, const KnownNames& known) {
  std::set<std::string> wrappers;
  std::map<std::string, std::string> renamed;
  for (const auto& entry : state) renamed[entry.first] = known.find(entry.first, &wrappers);
  for (auto& [name, plain] : renamed) {
    if (plain.empty()) {
      std::vector<std::string> words = split(name, '.');
      std::erase_if(words, [&](const std::string& word) { return wrappers.contains(word); });
      plain = join(words, ".");
    }
    if (state.try_emplace(plain, state.at(name)).second) state.erase(name);
  }
}

// A counter is one whole number, which has an integer type or lies on several modules under one name. A learnt factor
// is hardly ever whole. Batch norm's own counter stays, since it tells where a file comes from.
std::set<std::string> drop_counters(NamedTensors& state) {
  std::map<std::string, std::vector<std::string>> by_last_word;
  for (const auto& entry : state) by_last_word[entry.first.substr(entry.first.rfind('.') + 1)].push_back(entry.first);
  std::set<std::string> dropped;
  for (const auto& [word, names] : by_last_word) {
    const auto is_counter = [&state, repeats = names.size() > 1](const std::string& name) {
      const Tensor& tensor = state.at(name);
      if (tensor.numel() != 1 || !is_floating(tensor.dtype())) return tensor.numel() == 1;
      return repeats && std::fmod(tensor.to_vector()[0], 1.0F) == 0;
    };
    if (word == "num_batches_tracked" || !std::all_of(names.begin(), names.end(), is_counter)) continue;
    for (const std::string& name : names) state.erase(name);
    dropped.insert(word);
  }
  return dropped;
}

}  // namespace

std::vector<std::string> unwrap(NamedTensors& state) {
  const KnownNames known;
  const std::string prefix = likeliest_prefix(state, known);
  NamedTensors inner;
  std::set<std::string> others;
  for (const auto& [name, tensor] : state) {
    if (name.starts_with(prefix)) inner[name.substr(prefix.size())] = tensor;
    if (!name.starts_with(prefix)) others.insert(split(name, '.').front());
  }
  others.merge(drop_counters(inner));
  drop_inner_wrappers(inner, known);
  state = std::move(inner);
  return {others.begin(), others.end()};
}

}  // namespace kinet
