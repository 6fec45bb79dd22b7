#include <fmt/format.h>
#include <kinet/data/formats/tensors/torch_checkpoint.h>
#include <kinet/data/formats/tensors/torch_container.h>

#include <algorithm>

namespace kinet::torch {
namespace {

using Entry = std::pair<std::string, const Value*>;
using Entries = std::vector<Entry>;

const Value* find(const Entries& entries, std::string_view key) {
  const auto found =
      std::find_if(entries.begin(), entries.end(), [&](const Entry& entry) { return entry.first == key; });
  return found == entries.end() ? nullptr : found->second;
}

bool holds_tensor(const Entry& entry) { return Container::is_tensor(*entry.second); }

std::optional<std::string> plain(const Value& value) {
  if (value.kind == Value::boolean) return value.whole != 0 ? "true" : "false";
  if (value.kind == Value::integer) return text(value.whole);
  if (value.kind == Value::real) return fmt::format("{}", value.number);
  return value.kind == Value::string && value.text.size() <= 1000 ? std::optional(std::string(value.text))
                                                                  : std::nullopt;
}

class Reader {
 public:
  explicit Reader(std::string_view bytes) : container_(bytes) {}

  TensorFile read(Contents contents) {
    const Entries top = entries(&container_.root());
    const Entries weights = find_weights(container_.root(), 0);
    if (weights.empty()) {
      std::vector<std::string> keys;
      for (size_t i = 0; i < std::min<size_t>(top.size(), 8); ++i) keys.push_back(top[i].first.substr(0, 60));
      fail("it holds no single state_dict that kinet can find", keys.empty() ? "" : " among its keys ", join(keys),
           ". Save one with torch.save(model.state_dict(), FILE).");
    }
    TensorFile file{.key = key_};
    for (const auto& [name, value] : contents == Contents::weights ? weights : optimizer_state(top, weights)) {
      if (Container::is_tensor(*value)) {
        file.tensors[name] = container_.tensor(*value);
      } else if (value->kind == Value::object && !name.ends_with("_extra_state")) {
        fail("its entry ", name, " is a ", value->maker().substr(0, 60),
             ", not a tensor. Save the state_dict without it.");
      } else if (contents == Contents::optimizer && value->kind == Value::integer) {
        file.tensors[name] = Tensor::from(std::array{static_cast<float>(value->whole)}, {});
      }
    }
    for (const auto& [key, value] : top)
      describe(key, *value, key == "hyper_parameters" || key == "hparams" ? 2 : 0, file);
    return file;
  }

 private:
  // Values may hold each other many times over, so every look at one is counted.
  void spend(size_t work) {
    work_ += work;
    if (work_ > 50'000'000) fail("its dictionaries are too large, or hold each other. Save the state_dict alone.");
  }

  // Of a dictionary of any class, or else the attributes of an object. Keys that are not plain are passed over.
  Entries entries(const Value* value) {
    Entries found;
    const auto add = [&](const Value& key, const Value& item) {
      const std::optional<std::string> name = plain(key);
      spend(50 + name.value_or("").size());
      if (name) found.emplace_back(*name, &item);
    };
    if (value == nullptr || (value->kind != Value::dictionary && value->kind != Value::object)) return found;
    if (value->maker() == "OrderedDict" && !value->arguments->items.empty()) {  // As Python 2 writes one.
      for (const Value* pair : (*value->arguments)[0].items) add((*pair)[0], (*pair)[1]);
    } else if (value->maker() != "OrderedDict" && value->items.empty() && value->state != nullptr) {
      value = value->state;
    }
    for (size_t i = 0; i + 1 < value->items.size(); i += 2) add(*value->items[i], *value->items[i + 1]);
    return found;
  }

  void gather_module(const Value* module, const std::string& prefix, Entries& out) {
    if (prefix.size() > 1000) fail("its modules hold each other. Save the state_dict alone.");
    const Entries attributes = entries(module);
    for (const char* part : {"_parameters", "_buffers"}) {
      for (const auto& [name, value] : entries(find(attributes, part))) {
        spend(prefix.size());
        out.emplace_back(prefix + name, value);
      }
    }
    for (const auto& [name, child] : entries(find(attributes, "_modules")))
      gather_module(child, prefix + name + ".", out);
  }

  Entries find_weights(const Value& value, int depth) {
    Entries own = entries(&value);
    if (value.kind == Value::object && find(own, "_modules") != nullptr) {
      Entries gathered;
      gather_module(&value, "", gathered);
      return gathered;
    }
    const auto tensors = std::count_if(own.begin(), own.end(), holds_tensor);
    if (tensors == std::ssize(own) || depth > 2) return tensors > 0 ? own : Entries();
    for (const char* key :
         {"state_dict", "model_state_dict", "model", "net", "network", "params", "weights", "module"}) {
      const Value* inner = find(own, key);
      Entries found = inner != nullptr ? find_weights(*inner, depth + 1) : Entries();
      if (found.empty()) continue;
      key_ = key;
      return found;
    }
    std::vector<Entries> candidates;
    for (const auto& entry : own) {
      Entries inner = entries(entry.second);
      if (std::ssize(inner) > tensors && std::all_of(inner.begin(), inner.end(), holds_tensor))
        candidates.push_back(std::move(inner));
    }
    if (candidates.size() == 1) return candidates[0];
    return candidates.empty() && tensors > 0 ? own : Entries();
  }

  // It numbers the parameters in the order of the weights, without the buffers.
  Entries optimizer_state(const Entries& top, Entries parameters) {
    const Value* optimizer = find(top, find(top, "optimizer") != nullptr ? "optimizer" : "optimizer_state_dict");
    if (const Value* list = find(top, "optimizer_states"); list != nullptr && !list->items.empty())
      optimizer = list->items[0];
    const Entries parts = entries(optimizer);
    const Value* groups = find(parts, "param_groups");
    if (groups == nullptr) fail("it holds no optimiser. Give a checkpoint that was saved during training.");
    std::erase_if(parameters, [](const Entry& entry) {
      return entry.first.ends_with(".running_mean") || entry.first.ends_with(".running_var") ||
             entry.first.ends_with(".num_batches_tracked");
    });
    std::map<std::string, size_t> places;
    const Value* numbers = groups->items.size() == 1 ? find(entries(groups->items[0]), "params") : nullptr;
    for (size_t i = 0; numbers != nullptr && numbers->items.size() == parameters.size() && i < parameters.size(); ++i) {
      places[plain(*numbers->items[i]).value_or("")] = i;
    }
    Entries state;
    for (const auto& [number, fields] : entries(find(parts, "state"))) {
      const std::string& owner = places.contains(number) ? parameters[places[number]].first : number;
      for (const auto& [field, value] : entries(fields)) {
        spend(owner.size());
        state.emplace_back(text(owner, ".", field), value);
      }
    }
    return state;
  }

  void describe(const std::string& name, const Value& value, int depth, TensorFile& file) {
    spend(name.size());
    if (const std::optional<std::string> word = plain(value)) {
      spend(word->size());
      file.metadata[name] = *word;
    } else if (value.kind == Value::sequence && value.items.size() <= 16) {
      std::vector<std::string> words;
      for (const Value* item : value.items) words.push_back(plain(*item).value_or(""));
      spend(join(words).size());
      if (std::find(words.begin(), words.end(), "") == words.end()) file.metadata[name] = text("[", join(words), "]");
    } else if (depth > 0) {
      for (const auto& [key, inner] : entries(&value)) describe(text(name, ".", key), *inner, depth - 1, file);
    }
  }

  Container container_;
  std::string key_;
  size_t work_ = 0;
};

}  // namespace

TensorFile decode_checkpoint(std::string_view bytes, Contents contents) { return Reader(bytes).read(contents); }

}  // namespace kinet::torch
