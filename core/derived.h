#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace kinet {

/// Forms of one storage's contents that are worth keeping. Any thread may ask for one.
class Derived {
 public:
  /// Says which part, and in which form.
  using Key = std::array<int64_t, 12>;

  /// Unless it `keeps` them, each form is made anew.
  explicit Derived(bool keeps) : keeps_(keeps) {}

  /// What `make()` gave, a `shared_ptr`, when this key was first asked for.
  template <class Make>
  auto get(const Key& key, const Make& make) {
    if (!keeps_) return make();
    const std::lock_guard lock(mutex_);
    std::shared_ptr<void>& form = forms_[key];
    if (!form) form = make();
    return std::static_pointer_cast<typename decltype(make())::element_type>(form);
  }

  /// How often this has been called with the key.
  int count_use(const Key& key) {
    const std::lock_guard lock(mutex_);
    return ++uses_[key];
  }

 private:
  bool keeps_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<void>> forms_;
  std::map<Key, int> uses_;
};

}  // namespace kinet
