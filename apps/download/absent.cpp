#include <kinet/apps/download/remote.h>

namespace kinet::apps {

Path download(const std::string& address) {
  const bool may_hold_secret = address.find_first_of("@?") != std::string::npos;
  fail("cannot download ", may_hold_secret ? "from that address" : address,
       ": this kinet was built without libcurl. Download the file yourself and give its path, or "
       "install libcurl4-openssl-dev and libmd-dev and build kinet again.");
}

}  // namespace kinet::apps
