#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

// This process, as the operating system sees it.

namespace gyre {

/// The CPUs in its affinity mask, or fewer if a cgroup's quota says so.
std::size_t usable_cpus();

/// The tightest CPU quota, rounded up, on the way from `root` down to the cgroup `group`.
std::optional<std::size_t> cgroup_cpu_quota(const std::filesystem::path& root,
                                            const std::filesystem::path& group);

/// The soft limit on open descriptors.
std::size_t descriptor_limit();

/// Raises that to the hard limit.
void raise_descriptor_limit();

/// Hands the heap's free pages back. The C library does so by itself only at the heap's end.
void release_free_memory();

std::string host_name();

/// A file that holds the process id for as long as this lives.
class PidFile {
 public:
  /// With an empty path there is none. Throws if it cannot be written.
  explicit PidFile(std::string path);
  PidFile(const PidFile&) = delete;
  PidFile& operator=(const PidFile&) = delete;
  ~PidFile();

 private:
  std::string path_;
};

}  // namespace gyre
