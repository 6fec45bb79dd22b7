#pragma once

#include <kinet/data/files/file.h>

#include <memory>
#include <optional>

namespace kinet {

/// A hold on a run's folder itself, and not on its name. Some cluster file systems have no locks, and there it keeps
/// nobody out.
class FolderLock {
 public:
  enum Use : uint8_t { reading, training };

  /// Null if a trainer has it, or for `training` if anyone does.
  static std::unique_ptr<FolderLock> take(const Path& folder, Use use);
  /// A trainer that has just been stopped may still be saving, so this waits a little before it throws.
  static std::unique_ptr<FolderLock> await(const Path& folder, Use use);

  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

  /// A path that leads into the folder, wherever that has been moved.
  Path inside() const;
  /// The folder's name now. Nothing if it has been removed, or emptied so that another run could take it.
  std::optional<Path> place() const;

 private:
  FolderLock(int folder, int lock) : folder_(folder), lock_(lock) {}

  int folder_;
  int lock_;
};

[[noreturn]] void refuse_busy(const Path& folder);

}  // namespace kinet
