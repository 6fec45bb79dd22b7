#include <fmt/format.h>
#include <kinet/apps/infer/folders.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/formats/flow_codec.h>
#include <kinet/data/formats/image_codec.h>

#include <set>

namespace kinet::apps {

void require_folder_name(const Path& output) {
  const std::string extension = extension_of(output);
  if (is_folder(output) || extension.find_first_not_of(".0123456789_-") == std::string::npos) return;
  if (has_flow_extension(output) || has_image_extension(output))
    fail<UsageError>("this gives a file for each frame. Give -o a folder, and --format ", extension.substr(1), ".");
  fail<UsageError>("cannot tell what to write to ", output.string(),
                   ". End the name in .mp4, .mkv, .mov, .webm, .gif or .y4m for a video, or in / for a folder.");
}

std::string numbered_name(int64_t index, const std::string& extension) {
  return fmt::format("{:06}{}", index + 1, extension);
}

void require_own_names(const Path& output, const std::vector<Path>& pictures, const std::string& extension) {
  std::set<Path> stems;
  for (const Path& picture : pictures) {
    if (stems.insert(picture.stem()).second) continue;
    fail("two frames would both give ", (output / picture.stem()).string(), extension, ". Rename ", picture.string(),
         ".");
  }
  for (const Path& file : is_folder(output) ? list_folder(output).files : std::vector<Path>()) {
    if (extension_of(file) != extension || stems.contains(file.stem())) continue;
    fail<UsageError>("the results would mix with others in ", output.string(), ", such as ", file.filename().string(),
                     ". Give -o another folder, or move those away.");
  }
}

int64_t remove_numbered_from(const Path& output, int64_t index, const std::string& extension) {
  int64_t count = 0;
  std::error_code ignored;
  while (std::filesystem::remove(output / numbered_name(index + count, extension), ignored)) ++count;
  return count;
}

}  // namespace kinet::apps
