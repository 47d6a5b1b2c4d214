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

fs::path own_cgroup() {
  std::ifstream file{"/proc/self/cgroup"};
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("0::")) return line.substr(3);
  }
  return {};
}

// The kernel doubles a process's table of descriptors as it fills, and in a process with threads
// each doubling holds the caller for tens of milliseconds: a loop, in the midst of a storm of
// connects. The table never shrinks, so one high descriptor, at once closed, makes the room now.
void grow_descriptor_table() {
  constexpr std::size_t kMaxReserved = std::size_t{1} << 18;  // 2 MiB of the kernel's memory.
  const auto highest = static_cast<int>(std::min(descriptor_limit(), kMaxReserved)) - 1;
  if (const int spare = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, highest); spare >= 0) close(spare);
}

}  // namespace

std::optional<std::size_t> cgroup_cpu_quota(const fs::path& root, const fs::path& group) {
  fs::path directory = root;
  std::optional<std::size_t> tightest = quota_in(directory);
  for (const fs::path& name : group.relative_path()) {
    const auto quota = quota_in(directory /= name);
    if (quota && (!tightest || *quota < *tightest)) tightest = quota;
  }
  return tightest;
}

std::size_t usable_cpus() {
  cpu_set_t mask;
  std::size_t cpus = std::thread::hardware_concurrency();
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) cpus = CPU_COUNT(&mask);
  cpus = std::min(cpus, cgroup_cpu_quota("/sys/fs/cgroup", own_cgroup()).value_or(cpus));
  cpus = std::min(cpus, cgroup_cpu_quota("/sys/fs/cgroup/cpu", {}).value_or(cpus));
  return std::max<std::size_t>(cpus, 1);
}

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
