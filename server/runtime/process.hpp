#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

// This process, as the operating system sees it.

namespace gyre {

/// The CPUs in its affinity mask, or fewer if a cgroup's quota says so.
std::size_t usable_cpus();

/// The tightest CPU quota, rounded up, on the way from `root` down to the cgroup `group`.
std::optional<std::size_t> cgroup_cpu_quota(const std::filesystem::path& root,
                                            const std::filesystem::path& group);

/// The bytes of memory that it may use: what set_memory_limit() has said, or else the least of the
/// machine's memory and the limits of its cgroups. Any thread.
std::size_t memory_limit();

/// Before other threads start.
void set_memory_limit(std::size_t bytes);

/// The tightest memory limit on the way from `root` down to the cgroup `group`.
std::optional<std::size_t> cgroup_memory_limit(const std::filesystem::path& root,
                                               const std::filesystem::path& group);

/// The path that `memberships`, the text of /proc/self/cgroup, gives for a version 1 controller.
/// With no controller, the version 2 path.
std::filesystem::path cgroup_path(const std::string& memberships, std::string_view controller);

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
