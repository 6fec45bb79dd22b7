// Part of the bundle's programs. The static C++ library refers to this function, which glibc has only from 2.36, and
// many GPU hosts have 2.35.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

extern "C" uint32_t arc4random() noexcept {
  uint32_t value = 0;
  if (getentropy(&value, sizeof(value)) != 0) std::abort();
  return value;
}
