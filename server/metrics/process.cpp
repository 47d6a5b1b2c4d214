#include "server/metrics/process.hpp"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>

#include "server/metrics/instruments.hpp"

namespace gyre::metrics {
namespace {

using Seconds = std::chrono::duration<double>;

const Sampled cpu_seconds{{"process_cpu_seconds_total", "CPU time used, user and system."},
                          Sampled::Type::counter};
const Sampled open_fds{{"process_open_fds", "Open file descriptors."}};
const Sampled max_fds{{"process_max_fds", "The limit on open file descriptors."}};
const Sampled resident_memory{{"process_resident_memory_bytes", "Resident memory."}};
const Sampled virtual_memory{{"process_virtual_memory_bytes", "Virtual memory."}};
const Sampled max_virtual_memory{
    {"process_virtual_memory_max_bytes", "The limit on virtual memory."}};
const Sampled start_time{{"process_start_time_seconds", "When the process started, in Unix time."}};
const Sampled network_received{
    {"process_network_receive_bytes_total", "Bytes received in the process's network namespace."},
    Sampled::Type::counter};
const Sampled network_sent{
    {"process_network_transmit_bytes_total", "Bytes sent in the process's network namespace."},
    Sampled::Type::counter};

const Seconds process_start = std::chrono::system_clock::now().time_since_epoch();
constinit std::atomic<double> recent_cpu_percent = 0;

std::chrono::nanoseconds time_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

struct Memory {
  std::uint64_t all;
  std::uint64_t resident;
};

std::optional<Memory> memory_in_use() {
  Memory pages{};
  if (!(std::ifstream{"/proc/self/statm"} >> pages.all >> pages.resident)) return std::nullopt;
  const auto page_bytes = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  return Memory{pages.all * page_bytes, pages.resident * page_bytes};
}

std::optional<std::int64_t> count_descriptors() {
  constexpr const char* kDirectory = "/proc/self/fd";
  // Since Linux 6.2, its size is the answer.
  struct stat status{};
  if (stat(kDirectory, &status) == 0 && status.st_size > 0) return status.st_size;

  DIR* directory = opendir(kDirectory);
  if (directory == nullptr) return std::nullopt;
  std::int64_t count = -3;  // Its own, "." and "..".
  while (readdir(directory) != nullptr) ++count;
  closedir(directory);
  return count;
}

// The file has pairs of lines: names, and then their values.
void read_network() {
  std::ifstream file{"/proc/self/net/netstat"};
  for (std::string upper, lower; std::getline(file, upper) && std::getline(file, lower);) {
    if (!upper.starts_with("IpExt:")) continue;
    std::istringstream names{upper.substr(upper.find(':') + 1)};
    std::istringstream values{lower.substr(lower.find(':') + 1)};
    std::string name;
    for (std::uint64_t value = 0; names >> name && values >> value;) {
      if (name == "InOctets") network_received.at().set(value);
      if (name == "OutOctets") network_sent.at().set(value);
    }
  }
}

}  // namespace

std::uint64_t resident_bytes() { return memory_in_use().value_or(Memory{}).resident; }

std::chrono::nanoseconds thread_cpu_time() { return time_on(CLOCK_THREAD_CPUTIME_ID); }

void sample_cpu() {
  static Seconds last_used;
  static Seconds last_time;
  const Seconds used = time_on(CLOCK_PROCESS_CPUTIME_ID);
  const Seconds time = time_on(CLOCK_MONOTONIC);
  if (last_time.count() > 0) recent_cpu_percent = 100 * ((used - last_used) / (time - last_time));
  last_used = used;
  last_time = time;
}

double cpu_percent() { return recent_cpu_percent; }

// A value that cannot be read, for example because no descriptor is free, keeps its last sample.
void read_process() {
  start_time.at().set(process_start.count());
  cpu_seconds.at().set(Seconds{time_on(CLOCK_PROCESS_CPUTIME_ID)}.count());
  if (const auto memory = memory_in_use()) {
    virtual_memory.at().set(memory->all);
    resident_memory.at().set(memory->resident);
  }
  if (const auto count = count_descriptors()) open_fds.at().set(*count);
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0) max_fds.at().set(limit.rlim_cur);
  if (getrlimit(RLIMIT_AS, &limit) == 0) max_virtual_memory.at().set(limit.rlim_cur);
  read_network();
}

}  // namespace gyre::metrics
