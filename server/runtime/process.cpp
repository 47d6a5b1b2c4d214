#include "server/runtime/process.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>
#include <utility>

namespace gyre {
namespace {

namespace fs = std::filesystem;

// Version 2 has both numbers in one file; version 1 a file for each. Unlimited is "max" or -1.
std::optional<std::size_t> quota_in(const fs::path& directory) {
  long quota = 0;
  long period = 0;
  if (!(std::ifstream{directory / "cpu.max"} >> quota >> period)) {
    std::ifstream{directory / "cpu.cfs_quota_us"} >> quota;
    std::ifstream{directory / "cpu.cfs_period_us"} >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota + period - 1) / period;
}

// Version 2 has a limit at which it kills and one at which it throttles. Unlimited is "max" there,
// and a huge number in version 1.
std::optional<std::size_t> memory_limit_in(const fs::path& directory) {
  std::optional<std::size_t> least;
  for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    std::size_t bytes = 0;
    if (std::ifstream{directory / file} >> bytes) least = std::min(bytes, least.value_or(bytes));
  }
  return least;
}

using ReadLimit = std::optional<std::size_t> (*)(const fs::path& directory);

std::optional<std::size_t> tightest_on_path(fs::path directory, const fs::path& group,
                                            ReadLimit read) {
  std::optional<std::size_t> tightest = read(directory);
  for (const fs::path& name : group.relative_path()) {
    const auto limit = read(directory /= name);
    if (limit && (!tightest || *limit < *tightest)) tightest = limit;
  }
  return tightest;
}

// `amount`, or less if a cgroup of either version has a lower limit.
std::size_t within_own_cgroups(std::size_t amount, std::string_view controller,
                               const auto& limit_of) {
  std::string memberships;
  std::getline(std::ifstream{"/proc/self/cgroup"}, memberships, '\0');
  for (const std::string_view hierarchy : {std::string_view{}, controller}) {
    const auto limit =
        limit_of(fs::path{"/sys/fs/cgroup"} / hierarchy, cgroup_path(memberships, hierarchy));
    amount = std::min(amount, limit.value_or(amount));
  }
  return amount;
}

std::size_t& stored_memory_limit() {
  static std::size_t bytes = within_own_cgroups(physical_memory(), "memory", cgroup_memory_limit);
  return bytes;
}

// The kernel doubles a process's descriptor table as it fills. In a process with threads, each
// doubling blocks the caller for tens of milliseconds, which would stall a loop during a storm of
// connects. The table never shrinks, so opening and closing one high descriptor grows it now.
void grow_descriptor_table() {
  constexpr std::size_t kMaxReserved = std::size_t{1} << 18;  // 2 MiB of the kernel's memory.
  const auto highest = static_cast<int>(std::min(descriptor_limit(), kMaxReserved)) - 1;
  if (const int spare = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, highest); spare >= 0) close(spare);
}

}  // namespace

std::optional<std::size_t> cgroup_cpu_quota(const fs::path& root, const fs::path& group) {
  return tightest_on_path(root, group, quota_in);
}

std::optional<std::size_t> cgroup_memory_limit(const fs::path& root, const fs::path& group) {
  return tightest_on_path(root, group, memory_limit_in);
}

// A line is "id:controller,controller:path".
fs::path cgroup_path(const std::string& memberships, std::string_view controller) {
  const std::string wanted = ',' + std::string{controller} + ',';
  std::istringstream lines{memberships};
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    if ((',' + controllers + ',').find(wanted) != std::string::npos) return path;
  }
  return {};
}

std::size_t usable_cpus() {
  cpu_set_t mask;
  std::size_t cpus = std::thread::hardware_concurrency();
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) cpus = CPU_COUNT(&mask);
  return std::max<std::size_t>(within_own_cgroups(cpus, "cpu", cgroup_cpu_quota), 1);
}

std::size_t physical_memory() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

std::size_t memory_limit() { return stored_memory_limit(); }

void set_memory_limit(std::size_t bytes) { stored_memory_limit() = bytes; }

std::size_t descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  grow_descriptor_table();
}

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

PidFile::PidFile(std::string path) : path_{std::move(path)} {
  if (path_.empty() || std::ofstream{path_} << getpid() << '\n' << std::flush) return;
  throw std::system_error{errno, std::generic_category(), "pid_file: cannot write " + path_};
}

PidFile::~PidFile() {
  if (!path_.empty()) unlink(path_.c_str());
}

}  // namespace gyre
