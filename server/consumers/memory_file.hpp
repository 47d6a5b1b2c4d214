#pragma once

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <iterator>
#include <string>
#include <string_view>

namespace gyre::consumers {

/// A file that only this user can read, for a library that takes a certificate only by its path. It
/// is in memory, which keeps a private key off the disk.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view text)
      : descriptor_{::memfd_create("pem", MFD_CLOEXEC)},
        is_written_{descriptor_ >= 0 && ::fchmod(descriptor_, S_IRUSR) == 0 &&
                    ::write(descriptor_, text.data(), text.size()) == std::ssize(text)} {}
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  /// If it is false, `errno` has the cause.
  bool is_written() const { return is_written_; }
  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  const int descriptor_;
  const bool is_written_;
};

}  // namespace gyre::consumers
