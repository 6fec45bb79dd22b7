#include <kinet/core/base/control_groups.h>
#include <kinet/core/base/error.h>

#include <fstream>

namespace kinet {

std::vector<std::string> control_groups(const std::string& controller, std::istream&& membership) {
  const std::string root = "/sys/fs/cgroup";
  std::vector<std::string> folders{root, text(root, "/", controller)};
  for (std::string id, controllers, path;
       std::getline(std::getline(std::getline(membership, id, ':'), controllers, ':'), path);) {
    const bool unified = controllers.empty();
    if (!unified && text(",", controllers, ",").find(text(",", controller, ",")) == std::string::npos) continue;
    for (; path.size() > 1 && path[0] == '/'; path.resize(path.rfind('/')))
      folders.push_back(folders[unified ? 0 : 1] + path);
  }
  return folders;
}

std::vector<std::string> control_groups(const std::string& controller) {
  return control_groups(controller, std::ifstream("/proc/self/cgroup"));
}

}  // namespace kinet
