#pragma once

// GCC's macros for the sanitizers, also under Clang, and their interfaces.
#ifdef __has_feature
#if __has_feature(address_sanitizer) && !defined(__SANITIZE_ADDRESS__)
#define __SANITIZE_ADDRESS__ 1
#endif
#if __has_feature(thread_sanitizer) && !defined(__SANITIZE_THREAD__)
#define __SANITIZE_THREAD__ 1
#endif
#endif

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define KINET_IF_ASAN(...) __VA_ARGS__
#else
#define KINET_IF_ASAN(...)
#endif

// The executor is built without TSan's instrumentation, and is told by KINET_TSAN that the rest has it.
#if defined(__SANITIZE_THREAD__) || defined(KINET_TSAN)
#include <sanitizer/tsan_interface.h>
#define KINET_IF_TSAN(...) __VA_ARGS__
#else
#define KINET_IF_TSAN(...)
#endif

namespace kinet::emulator {

constexpr bool under_asan = KINET_IF_ASAN(!) false;
constexpr bool under_tsan = KINET_IF_TSAN(!) false;

}  // namespace kinet::emulator
