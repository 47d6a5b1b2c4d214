#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

// This process, as the operating system sees it.

namespace gyre {

/// The number of CPUs in the affinity mask, or fewer if a cgroup's quota is lower.
std::size_t usable_cpus();

/// The tightest CPU quota, rounded up, on the way from `root` down to the cgroup `group`.
std::optional<std::size_t> cgroup_cpu_quota(const std::filesystem::path& root,
                                            const std::filesystem::path& group);

/// The bytes of memory that the machine has.
std::size_t physical_memory();

/// The bytes of memory that the process may use: the value given to set_memory_limit(), or else the
/// least of the machine's memory and the cgroups' limits. Any thread.
std::size_t memory_limit();

/// Call it before other threads start.
void set_memory_limit(std::size_t bytes);

/// The tightest memory limit on the way from `root` down to the cgroup `group`.
std::optional<std::size_t> cgroup_memory_limit(const std::filesystem::path& root,
                                               const std::filesystem::path& group);

/// Finds the cgroup of a version 1 controller in `memberships`, the text of /proc/self/cgroup. With
/// an empty `controller`, finds the version 2 cgroup.
std::filesystem::path cgroup_path(const std::string& memberships, std::string_view controller);

/// The soft limit on open descriptors.
std::size_t descriptor_limit();

/// Raises the soft limit on open descriptors to the hard limit.
void raise_descriptor_limit();

/// Returns the heap's free pages to the system. Left alone, the C library returns only those at the
/// end of the heap.
void release_free_memory();

std::string host_name();

/// A file that holds the process id, and is removed when this object is destroyed.
class PidFile {
 public:
  /// Does nothing if `path` is empty. Throws if the file cannot be written.
  explicit PidFile(std::string path);
  PidFile(const PidFile&) = delete;
  PidFile& operator=(const PidFile&) = delete;
  ~PidFile();

 private:
  std::string path_;
};

}  // namespace gyre
