#include <kinet/apps/infer/job.h>
#include <kinet/data/files/checksum.h>

#include <set>

namespace kinet::apps {
namespace {

// A file that is too large to be read whole is also known by the time at which it was saved.
std::string describe_content(const Path& file, uint64_t most_bytes) {
  std::error_code unknown;
  const uintmax_t size = std::filesystem::file_size(file, unknown);
  const auto saved = std::chrono::file_clock::to_sys(std::filesystem::last_write_time(file, unknown));
  return text(size, " bytes with the checksum ", static_cast<uint32_t>(file_fingerprint(file, most_bytes)),
              size > most_bytes ? text(", saved at ", saved.time_since_epoch().count(), " ns of Unix time") : "");
}

}  // namespace

std::vector<std::string> describe_job(const Arguments& arguments, const Path& weights, const std::vector<Path>& files) {
  constexpr uint64_t bytes_to_read = 100'000'000;
  // A job may go on elsewhere, and its files may have been moved.
  static const std::set<std::string> free{"resume",    "quiet",  "threads", "device",    "gpus",
                                          "no-graphs", "output", "weights", "detections"};
  std::vector<std::string> lines{"kinet " KINET_VERSION};
  for (const auto& [flag, values] : arguments.flags) {
    for (const std::string& value : free.contains(flag) ? std::vector<std::string>() : values)
      lines.push_back(text("--", flag, value == "true" ? "" : " " + value));
  }
  lines.push_back("weights of " + describe_content(weights, bytes_to_read));
  for (const Path& file : files)
    lines.push_back(text(file.filename().string(), " of ", describe_content(file, bytes_to_read / files.size())));
  return lines;
}

ResumableJob::ResumableJob(const Path& output, const std::vector<std::string>& description, bool always_kept,
                           Console& console)
    : console_(console), folder_(output, description), always_kept_(always_kept || folder_.has_work()) {}

ResumableJob::~ResumableJob() {
  if (!finished_) leave();
}

void ResumableJob::finish() {
  finished_ = true;
  folder_.remove();
}

void ResumableJob::leave() const {
  const bool is_brief = std::chrono::steady_clock::now() - start_ < std::chrono::seconds(10);
  if (!folder_.has_work() || (is_brief && !always_kept_)) return folder_.remove();
  console_.finish();
  console_.notice(text("The work so far is in ", path().string(), ". The same command goes on from there."));
}

}  // namespace kinet::apps
