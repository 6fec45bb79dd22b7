#include <kinet/core/base/call_site.h>

#include <mutex>
#include <ostream>
#include <set>
#include <string>
#include <utility>

namespace kinet {
namespace {

constexpr CallSite no_site{};
thread_local const CallSite* current_site = &no_site;
thread_local const char* current_layer = nullptr;
thread_local SourceLine calling_line;

}  // namespace

std::ostream& operator<<(std::ostream& out, const CallSite& site) {
  if (site.backward) out << "backward of ";
  out << (site.op != nullptr ? site.op : "a direct call");
  return site.layer != nullptr ? out << " (" << site.layer << ")" : out;
}

std::string line_of(const CallSite& site) {
  const auto [file, line] = site.source;
  return file == nullptr ? "" : " at " + std::string(file) + ":" + std::to_string(line);
}

CalledFrom::CalledFrom(SourceLine line) : outermost_(calling_line.file == nullptr) {
  if (outermost_) calling_line = line;
}

CalledFrom::~CalledFrom() {
  if (outermost_) calling_line = {};
}

SourceLine CalledFrom::current(SourceLine own) { return calling_line.file != nullptr ? calling_line : own; }

const CallSite& current_call_site() { return *current_site; }

InCallSite::InCallSite(const CallSite& site) : outer_(std::exchange(current_site, &site)) {}
InCallSite::~InCallSite() { current_site = outer_; }

LayerName::LayerName(std::string_view name) {
  static std::mutex mutex;
  static auto* const names = new std::set<std::string>;  // Outlives static tensors and streams.
  const std::lock_guard lock(mutex);
  name_ = names->emplace(name).first->c_str();
}

InLayer::InLayer(LayerName name) : outer_(std::exchange(current_layer, name.c_str())) {}
InLayer::~InLayer() { current_layer = outer_; }
const char* InLayer::current() { return current_layer; }

}  // namespace kinet
