#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

// What the operating system allows this process.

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

std::string host_name();

}  // namespace gyre
