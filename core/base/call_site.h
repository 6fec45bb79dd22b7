#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/base/shape.h>

#include <array>
#include <iosfwd>
#include <string>
#include <string_view>

namespace kinet {

/// A line of the caller's source. As a default argument, `SourceLine::here()` is the line of the call.
struct SourceLine {
  const char* file = nullptr;
  int line = 0;

  static SourceLine here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) { return {file, line}; }
};

/// What an error needs in order to name an op. It holds no owned text, so keeping one costs no allocation.
struct CallSite {
  const char* op = nullptr;
  const char* layer = nullptr;
  SourceLine source;
  bool backward = false;
  std::array<Shape, 3> inputs;  ///< The first `input_count` inputs.
  int input_count = 0;
};

/// "conv2d (decoder4.convblock.0.0)".
KINET_API std::ostream& operator<<(std::ostream& out, const CallSite& site);

/// " at main.cpp:12", or nothing.
KINET_API std::string line_of(const CallSite& site);

/// While it lives, the calling thread's ops count as called from this line. The outermost one holds.
class KINET_API CalledFrom {
 public:
  explicit CalledFrom(SourceLine line);
  ~CalledFrom();
  CalledFrom(const CalledFrom&) = delete;
  CalledFrom& operator=(const CalledFrom&) = delete;

  /// The line that holds, or else `own`.
  static SourceLine current(SourceLine own);

 private:
  bool outermost_;
};

/// The op that the calling thread is in, or an empty site.
KINET_API const CallSite& current_call_site();

/// Makes `site` the current one while it lives.
class KINET_API InCallSite {
 public:
  explicit InCallSite(const CallSite& site);
  ~InCallSite();
  InCallSite(const InCallSite&) = delete;
  InCallSite& operator=(const InCallSite&) = delete;

 private:
  const CallSite* outer_;
};

/// A layer's name, kept for the life of the process so that call sites can point at it.
class KINET_API LayerName {
 public:
  explicit LayerName(std::string_view name);
  const char* c_str() const { return name_; }

 private:
  const char* name_;
};

/// While it lives, errors from the calling thread's ops name this layer.
class KINET_API InLayer {
 public:
  explicit InLayer(LayerName name);
  ~InLayer();
  InLayer(const InLayer&) = delete;
  InLayer& operator=(const InLayer&) = delete;

  static const char* current();

 private:
  const char* outer_;
};

}  // namespace kinet
