#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace kinet {

/// A weight in the forms that kernels read. Each storage has one, and any thread may use it.
class WeightCache {
 public:
  enum class Form : uint8_t {
    dense,        ///< A contiguous copy of a view.
    packed,       ///< In the panels of the CPU's convolutions.
    working_copy  ///< Refreshed in place by its user, because CUDA graphs hold its address. See working_copy.h.
  };
  struct Key {
    Form form;
    std::array<int64_t, 16> variant;  ///< The part of the weight, and the form's parameters.

    auto operator<=>(const Key& other) const = default;
  };

  /// The `shared_ptr` that `make()` returned when this key was first asked for since the weight last changed.
  template <class Make>
  auto get(const Key& key, const Make& make) {
    if (disabled_ && key.form != Form::working_copy) return make();
    const std::lock_guard lock(mutex_);
    std::shared_ptr<void>& value = entries_[key].value;
    if (!value) value = make();
    return std::static_pointer_cast<typename decltype(make())::element_type>(value);
  }

  /// Counts a use of the key, and returns the count since the weight last changed.
  int count_use(const Key& key) {
    const std::lock_guard lock(mutex_);
    return ++entries_[key].uses;
  }

  template <class T>
  std::vector<T*> all(Form form) {
    const std::lock_guard lock(mutex_);
    std::vector<T*> found;
    for (const auto& [key, entry] : entries_) {
      if (key.form == form && entry.value) found.push_back(static_cast<T*>(entry.value.get()));
    }
    return found;
  }

  void invalidate() {
    std::erase_if(entries_, [](const auto& entry) { return entry.first.form != Form::working_copy; });
  }
  /// For a weight that may change without a new version.
  void disable() { disabled_ = true; }
  bool is_disabled() const { return disabled_; }

 private:
  struct Entry {
    std::shared_ptr<void> value;
    int uses = 0;
  };

  bool disabled_ = false;
  std::mutex mutex_;
  std::map<Key, Entry> entries_;
};

}  // namespace kinet
