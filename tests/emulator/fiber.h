#pragma once

#include <kinet/tests/emulator/sanitizers.h>

#include <boost/context/detail/fcontext.hpp>
#include <cstdlib>

namespace kinet::emulator {

/// A stack of its own for a kernel's thread, announced to the sanitizers. TSan takes each fiber for a thread, and
/// learns of no order between them from a switch.
class Fiber {
 public:
  /// `body` runs at the first `resume`, and never returns.
  explicit Fiber(void (*body)(Fiber&)) : body_(body), stack_(static_cast<char*>(std::malloc(stack_bytes))) {
    context_ = boost::context::detail::make_fcontext(stack_ + stack_bytes, stack_bytes, enter);
    KINET_IF_TSAN(identity_ = __tsan_create_fiber(0));
  }

  ~Fiber() {
    KINET_IF_TSAN(__tsan_destroy_fiber(identity_));
    std::free(stack_);
  }

  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// Runs the fiber until it suspends.
  void resume() {
    KINET_IF_ASAN(void* fake_stack = nullptr; __sanitizer_start_switch_fiber(&fake_stack, stack_, stack_bytes));
    KINET_IF_TSAN(caller_identity_ = __tsan_get_current_fiber());
    KINET_IF_TSAN(__tsan_switch_to_fiber(identity_, __tsan_switch_to_fiber_no_sync));
    context_ = boost::context::detail::jump_fcontext(context_, this).fctx;
    KINET_IF_ASAN(__sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr));
  }

  void suspend() {
    KINET_IF_ASAN(void* fake_stack = nullptr;
                  __sanitizer_start_switch_fiber(&fake_stack, caller_stack_, caller_bytes_));
    KINET_IF_TSAN(__tsan_switch_to_fiber(caller_identity_, __tsan_switch_to_fiber_no_sync));
    caller_ = boost::context::detail::jump_fcontext(caller_, nullptr).fctx;
    KINET_IF_ASAN(__sanitizer_finish_switch_fiber(fake_stack, &caller_stack_, &caller_bytes_));
  }

 private:
  static constexpr size_t stack_bytes = size_t{120} << 10;

  static void enter(boost::context::detail::transfer_t from) {
    Fiber& self = *static_cast<Fiber*>(from.data);
    KINET_IF_ASAN(__sanitizer_finish_switch_fiber(nullptr, &self.caller_stack_, &self.caller_bytes_));
    self.caller_ = from.fctx;
    self.body_(self);
  }

  void (*body_)(Fiber&);
  char* stack_;
  boost::context::detail::fcontext_t context_;
  boost::context::detail::fcontext_t caller_ = nullptr;
  KINET_IF_ASAN(const void* caller_stack_ = nullptr; size_t caller_bytes_ = 0;)
  KINET_IF_TSAN(void* identity_; void* caller_identity_ = nullptr;)
};

}  // namespace kinet::emulator
