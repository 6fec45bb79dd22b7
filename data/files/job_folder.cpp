#include <kinet/core/base/parse.h>
#include <kinet/data/files/checksum.h>
#include <kinet/data/files/job_folder.h>
#include <sys/stat.h>

#include <climits>
#include <set>

namespace kinet {
namespace {

constexpr const char* description_name = "kinet-job.txt";
constexpr const char* progress_name = "progress.txt";

// The first line that only one of the two has.
std::string first_difference(const std::vector<std::string>& earlier, const std::vector<std::string>& now) {
  for (const auto& [lines, others, verb] :
       {std::tuple{&earlier, &now, "it had "}, std::tuple{&now, &earlier, "it did not have "}}) {
    const std::set<std::string_view> known(others->begin(), others->end());
    for (const std::string& line : *lines) {
      if (!known.contains(line)) return verb + line;
    }
  }
  return "its inputs were in another order";
}

Path partial_beside(const Path& output) {
  std::error_code ignored;
  Path place = std::filesystem::is_symlink(output, ignored) ? std::filesystem::weakly_canonical(output) : output;
  if (!place.has_filename()) place = place.parent_path();
  std::string name = place.filename();
  if (size_t kept = NAME_MAX - 20; name.size() > kept) {
    while (kept > 0 && (name[kept] & 0xC0) == 0x80) --kept;  // A letter of UTF-8 stays whole.
    name = text(name.substr(0, kept), "-", checksum(name));
  }
  return place.parent_path() / (name + ".partial");
}

// A folder that exists may be a disk of its own, and files are renamed only within a disk.
Path job_folder_for(const Path& output) {
  const Path beside = partial_beside(output);
  return is_folder(output) && !is_file(beside / description_name) ? output / "frames.partial" : beside;
}

std::string line_for(const Path& file, const ProgressLog::Piece& piece) {
  const std::string numbers = text(piece.results, " ", piece.begin, " ", piece.end, " ");
  const MappedFile mapped(file);
  if (piece.begin > piece.end || piece.end > mapped.bytes().size()) return "";
  return text(numbers, checksum(mapped.bytes().substr(piece.begin, piece.end - piece.begin), checksum(numbers)), "\n");
}

}  // namespace

JobFolder::JobFolder(const Path& output, const std::vector<std::string>& description) : path_(job_folder_for(output)) {
  make_folder(path_);
  if (claim_.emplace(path_).held_by_another())
    fail("another job is writing ", output.string(), ". Wait for it to end, or choose another name.");
  const Path file = path_ / description_name;
  const std::string lines = join(description, "\n");
  if (is_file(file)) {
    const std::string earlier = read_file(file);
    if (earlier == lines) return;
    if (has_work() || !earlier.starts_with(description.at(0) + "\n")) {
      fail<UsageError>("the unfinished job in ", path_.string(),
                       " is another one: ", first_difference(split(earlier, '\n'), split(lines, '\n')),
                       ". Repeat its command to finish it. To start this one, delete that folder or choose another "
                       "output.");
    }
    std::filesystem::remove_all(path_ / PendingOutput::name_in_job);
  } else if (const Listing found = list_folder(path_); !found.files.empty() || !found.folders.empty()) {
    fail("cannot write ", output.string(), ": the folder ", path_.string(), " is in the way. Rename it.");
  }
  chmod(path_.c_str(), 0700);  // The output may be private.
  write_file(file, {lines});
}

bool JobFolder::has_work() const { return is_file(path_ / progress_name); }

// As one of this process's unfinished files, nothing more is written into it, and the next job clears what is left.
void JobFolder::remove() const {
  std::error_code ignored;
  const Path hidden = unfinished_in(path_.has_parent_path() ? path_.parent_path() : ".");
  std::filesystem::rename(path_, hidden, ignored);
  std::filesystem::remove_all(hidden, ignored);
}

ProgressLog::ProgressLog(const Path& job_folder)
    : path_(job_folder / progress_name), earlier_(is_file(path_) ? read_file(path_) : "") {}

std::optional<ProgressLog::Piece> ProgressLog::recover(const Path& file) {
  std::string line;
  Piece piece;
  if (std::getline(earlier_, line) && !earlier_.eof() && is_file(file) &&
      std::istringstream(line) >> piece.results >> piece.begin >> piece.end && line + "\n" == line_for(file, piece)) {
    recovered_bytes_ += line.size() + 1;
    return piece;
  }
  earlier_.setstate(std::ios::failbit);
  return std::nullopt;
}

ProgressLog::Piece ProgressLog::recover_all(const Path& file) {
  Piece last;
  while (const std::optional<Piece> piece = recover(file)) last = *piece;
  return last;
}

void ProgressLog::commit(const Path& file, const Piece& piece) {
  const std::string line = line_for(file, piece);
  (file_ ? *file_ : file_.emplace(path_, recovered_bytes_)).write(line);
}

}  // namespace kinet
