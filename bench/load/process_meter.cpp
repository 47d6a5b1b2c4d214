#include "bench/load/process_meter.hpp"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

#include "bench/load/plan.hpp"

namespace gyre::load {
namespace {

std::filesystem::path proc_directory(int pid) { return "/proc/" + std::to_string(pid); }

std::optional<Duration> read_clock(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

std::optional<Duration> cpu_of(int pid) {
  clockid_t clock{};
  return clock_getcpuclockid(pid, &clock) == 0 ? read_clock(clock) : std::nullopt;
}

std::optional<std::uint64_t> resident_bytes_of(int pid) {
  std::uint64_t mapped = 0;
  std::uint64_t pages = 0;
  std::ifstream{proc_directory(pid) / "statm"} >> mapped >> pages;
  if (pages == 0) return std::nullopt;
  return pages * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

ProcessMeter::ProcessMeter(std::vector<int> pids) : pids_{std::move(pids)} {
  for (const int pid : pids_) {
    if (cpu_of(pid) && resident_bytes_of(pid)) continue;
    throw Failure{"--pid: this machine has no process " + std::to_string(pid) + " to measure"};
  }
}

std::optional<CpuTimes> ProcessMeter::cpu() const {
  if (pids_.empty()) return std::nullopt;
  CpuTimes times;
  for (const int pid : pids_) {
    const std::optional<Duration> used = cpu_of(pid);
    if (!used) return std::nullopt;
    times.total += *used;
    times.processes[pid] = *used;

    std::error_code gone;
    for (std::filesystem::directory_iterator task{proc_directory(pid) / "task", gone}, end;
         task != end; task.increment(gone)) {
      std::int64_t nanoseconds = 0;
      if (!(std::ifstream{task->path() / "schedstat"} >> nanoseconds)) continue;
      times.threads[std::stoi(task->path().filename())] = std::chrono::nanoseconds{nanoseconds};
    }
  }
  return times;
}

std::optional<std::uint64_t> ProcessMeter::resident_bytes() const {
  if (pids_.empty()) return std::nullopt;
  std::uint64_t sum = 0;
  for (const int pid : pids_) {
    const std::optional<std::uint64_t> bytes = resident_bytes_of(pid);
    if (!bytes) return std::nullopt;
    sum += *bytes;
  }
  return sum;
}

Duration ProcessMeter::total_cpu() const {
  Duration total{};
  for (const int pid : pids_) {
    const std::optional<Duration> used = cpu_of(pid);
    if (!used) throw CheckFailure{"the server has ended"};
    total += *used;
  }
  return total;
}

std::uint64_t ProcessMeter::peak_resident_bytes() const {
  std::uint64_t sum = 0;
  for (const int pid : pids_) {
    std::ifstream status{proc_directory(pid) / "status"};
    for (std::string word; status && word != "VmHWM:";) status >> word;
    std::uint64_t kibibytes = 0;
    if (!(status >> kibibytes)) throw CheckFailure{"the server has ended"};
    sum += kibibytes << 10;
  }
  return sum;
}

void ProcessMeter::reset_peak() const {
  for (const int pid : pids_) {
    if (std::ofstream{proc_directory(pid) / "clear_refs"} << "5" << std::flush) continue;
    throw Failure{"--pid: this user may not measure the memory of process " + std::to_string(pid)};
  }
}

Duration own_cpu() { return read_clock(CLOCK_PROCESS_CPUTIME_ID).value_or(Duration{}); }

}  // namespace gyre::load
