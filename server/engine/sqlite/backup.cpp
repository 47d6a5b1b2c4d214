#include "server/engine/sqlite/backup.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "server/engine/sqlite/database.hpp"
#include "server/engine/sqlite/descriptor.hpp"
#include "server/engine/sqlite/file.hpp"

namespace gyre::sqlite {
namespace {

namespace fs = std::filesystem;

/// A new file under a temporary name. It is deleted unless it is given its final name.
class PartialFile {
 public:
  explicit PartialFile(const std::string& final_path) : final_path_{fs::absolute(final_path)} {
    if (std::error_code unknown; fs::exists(fs::symlink_status(final_path_, unknown))) {
      throw failure(EEXIST);
    }
    const Descriptor created{::mkostemp(path_.data(), O_CLOEXEC)};  // With mode 0600.
    if (!created.is_open()) throw failure(errno);
  }
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;

  ~PartialFile() {
    ::unlink(path_.c_str());
    ::unlink((path_ + "-journal").c_str());
  }

  const std::string& path() const { return path_; }

  void flush_and_rename() const {
    if (const int cause = flush(path_); cause != 0) throw failure(cause);
    // NFS cannot rename without replacing, and some other file systems have no hard links.
    if (::renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, final_path_.c_str(), RENAME_NOREPLACE) !=
            0 &&
        (errno != EINVAL || ::link(path_.c_str(), final_path_.c_str()) != 0)) {
      throw failure(errno);
    }
    // Some file systems cannot flush a directory, and some directories may be written but not read.
    const int cause = flush(fs::path{final_path_}.parent_path());
    if (cause == 0 || cause == EINVAL || cause == EACCES) return;
    ::unlink(final_path_.c_str());
    throw failure(cause);
  }

 private:
  /// Returns the number of the error, or 0.
  static int flush(const std::string& path) {
    const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    return file.is_open() && ::fsync(file.get()) == 0 ? 0 : errno;
  }

  Error failure(int cause) const {
    if (cause == EEXIST) return Error{final_path_ + " already exists; name a new file"};
    return Error{final_path_ + " cannot be written: " +
                 (cause == ENOENT ? "its directory does not exist"
                                  : std::generic_category().message(cause))};
  }

  const std::string final_path_;
  std::string path_ = final_path_ + ".partial-XXXXXX";
};

/// Watches what a backup takes of the source's disk: the copy if it is there, and the growth of the
/// node's log.
class SpaceGuard {
 public:
  SpaceGuard(std::string source, const std::string& copy, std::uintmax_t reserved_bytes)
      : source_{std::move(source)},
        shares_disk_{device_of(source_) == device_of(copy)},
        reserved_bytes_{reserved_bytes} {}

  bool is_exceeded() const {
    if (!shares_disk_ && log_bytes() <= usual_log_bytes_) return false;
    std::error_code unknown;
    return fs::space(source_, unknown).available < reserved_bytes_;
  }

 private:
  static dev_t device_of(const std::string& path) {
    struct stat status{};
    ::stat(path.c_str(), &status);
    return status.st_dev;
  }

  std::uintmax_t log_bytes() const {
    std::error_code missing;
    const std::uintmax_t bytes = fs::file_size(source_ + "-wal", missing);
    return missing ? 0 : bytes;
  }

  const std::string source_;
  const bool shares_disk_;
  const std::uintmax_t reserved_bytes_;
  const std::uintmax_t usual_log_bytes_ = std::max(log_bytes(), std::uintmax_t{16} << 20);
};

// VACUUM reads in one transaction, and leaves out the free pages, which may hold deleted payloads.
void write_copy(const BackupRequest& request, const std::string& source, const std::string& copy) {
  Database database = open_for_backup(source);
  // With a small cache the copy reaches the disk as it is made, where the guard sees it.
  database.execute("PRAGMA cache_size = -512");
  const SpaceGuard space{source, copy, request.reserved_bytes};
  std::optional<std::string> stop_reason;
  std::function<bool()> should_stop = [&] {
    if (request.is_cancelled()) {
      stop_reason = "the backup was interrupted";
    } else if (space.is_exceeded()) {
      stop_reason = "the backup would leave less than " +
                    std::to_string(request.reserved_bytes >> 20) + " MiB on the disk of " + source +
                    "; free some space there, or write the copy to another disk";
    }
    return stop_reason.has_value();
  };
  database.interrupt_when(&should_stop);
  try {
    if (!should_stop()) Statement{database, "VACUUM INTO CAST(? AS TEXT)"}.run(copy);
  } catch (const Error& error) {
    if (error.code() != SQLITE_INTERRUPT) {
      stop_reason = source + " cannot be copied to " + request.destination + ": " + error.what();
    }
  }
  database.interrupt_when(nullptr);
  if (stop_reason) throw Error{*stop_reason};
}

}  // namespace

void back_up(const BackupRequest& request) {
  const std::string source = resolve_path(request.source);
  for (const char* suffix : {"-wal", "-shm", "-journal"}) {
    if (resolve_path(request.destination) != source + suffix) continue;
    throw Error{request.destination + " is a name that the node uses; name another file"};
  }
  const PartialFile partial{request.destination};
  write_copy(request, source, partial.path());
  {
    Database copy{partial.path()};
    check_copy(copy, source);
  }
  if (request.is_cancelled()) throw Error{"the backup was interrupted"};
  partial.flush_and_rename();
}

}  // namespace gyre::sqlite
