#include "bench/load/crowd/crowd_run.hpp"

#include <cmath>
#include <csignal>
#include <utility>

#include <fmt/core.h>

namespace gyre::load {
namespace {

constexpr std::size_t connecting_at_once = 256;

/// Keeps a process stopped for as long as it lives. The signals that would end this program are
/// held back meanwhile, so that they cannot leave the process stopped.
class Suspension {
 public:
  explicit Suspension(int pid) : pid_{pid} {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &blocked_before_);
    if (kill(pid, SIGSTOP) == 0) return;
    pthread_sigmask(SIG_SETMASK, &blocked_before_, nullptr);
    throw Failure{"--pid: this user may not stop process " + std::to_string(pid)};
  }
  Suspension(const Suspension&) = delete;
  Suspension& operator=(const Suspension&) = delete;
  ~Suspension() {
    kill(pid_, SIGCONT);
    pthread_sigmask(SIG_SETMASK, &blocked_before_, nullptr);
  }

 private:
  int pid_;
  sigset_t blocked_before_{};
};

double milliseconds(Duration duration) { return 1e3 * to_seconds(duration); }
double mebibytes(std::uint64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

}  // namespace

CrowdRun::CrowdRun(const CrowdPlan& plan)
    : plan_{plan},
      meter_{{plan.pid}},
      server_{plan.target, {}},
      api_{urgent_, server_.api, plan.target.api_key} {
  poller_.add(urgent_);
}

std::size_t CrowdRun::scaled(std::size_t count) const {
  return std::max<std::size_t>(std::lround(static_cast<double>(count) * plan_.scale), 2);
}

std::string CrowdRun::channel(std::string_view name) const {
  return plan_.target.channel_prefix + std::string{name};
}

std::deque<JsonClient> CrowdRun::connect(std::size_t count, const ChannelsOf& channels_of) {
  std::deque<JsonClient> clients;
  std::size_t connected = 0;
  wait_for("the clients to connect", [&] {
    while (clients.size() < std::min(count, connected + connecting_at_once)) {
      const std::size_t index = clients.size();
      clients.emplace_back(poller_, server_, connect_as(std::to_string(index), plan_.target),
                           channels_of ? channels_of(index) : std::vector<std::string>{});
      clients.back().on_connected = [&] { ++connected; };
    }
    return connected == count;
  });
  return clients;
}

std::string CrowdRun::call(std::string_view method, std::string_view body) {
  std::optional<std::string> response;
  api_.call(method, body, [&](std::string text) { response = std::move(text); });
  wait_for(fmt::format("the response to {}", method), [&] { return response.has_value(); });
  return std::move(response).value_or("");
}

void CrowdRun::after(Duration delay, Step step) {
  timers_.emplace(Clock::now() + delay, std::move(step));
}

void CrowdRun::wait_for(std::string_view what, const std::function<bool()>& done) {
  const Time deadline = Clock::now() + from_seconds(plan_.timeout);
  while (!done()) {
    if (probe_ && probe_->has_failed()) probe_->finish();
    if (Clock::now() >= deadline) {
      throw CheckFailure{fmt::format("waited {} s in vain for {}", plan_.timeout, what)};
    }
    const Time wake = timers_.empty() ? deadline : std::min(deadline, timers_.begin()->first);
    if (poller_.poll_until(wake) == Poller::max_events) urgent_.poll();
    for (const Time now = Clock::now(); !timers_.empty() && timers_.begin()->first <= now;) {
      timers_.extract(timers_.begin()).mapped()();
    }
  }
}

void CrowdRun::measure_at_once(const Step& send, const Step& finish) {
  Probe& probe = probe_.emplace(plan_, server_, meter_);
  meter_.reset_peak();
  const std::uint64_t memory_before = meter_.peak_resident_bytes();
  const Duration cpu_before = meter_.total_cpu();
  {
    std::optional<Suspension> suspension;
    if (send) {
      suspension.emplace(plan_.pid);
      send();
      // New connections write only when they are polled.
      for (bool more = true; more;) more = poller_.poll() == Poller::max_events;
    }
    probe.start();
  }
  const Time start = Clock::now();
  const Duration own_cpu_before = own_cpu();
  finish();
  report("elapsed_ms", milliseconds(Clock::now() - start));
  report("generator_cpu_ms", milliseconds(own_cpu() - own_cpu_before));

  bool settled = false;
  after(from_seconds(plan_.settle), [&] { settled = true; });
  wait_for("--settle to pass", [&] { return settled; });
  const ProbeFigures figures = probe.finish();

  report("cpu_ms", milliseconds(meter_.total_cpu() - cpu_before));
  const std::uint64_t peak = std::max(meter_.peak_resident_bytes(), memory_before);
  report("peak_mib", mebibytes(peak));
  report("growth_mib", mebibytes(peak - memory_before));
  report("command_stall_ms", milliseconds(figures.command_stall));
  report("publication_stall_ms", milliseconds(figures.publication_stall));
  report("longest_wait_ms", milliseconds(figures.longest_wait));
  for (const auto& [name, share] : {std::pair{"p50", 0.5}, {"p99", 0.99}, {"max", 1.0}}) {
    report(fmt::format("delivery_{}_ms", name),
           milliseconds(figures.latency.quantile(share).value_or(Duration{})));
    report(fmt::format("lateness_{}_ms", name),
           milliseconds(figures.lateness.quantile(share).value_or(Duration{})));
  }
}

void CrowdRun::report(std::string_view name, double value) {
  report_ += fmt::format(R"({}"{}":{:.6g})", report_.empty() ? "" : ",", name, value);
}

}  // namespace gyre::load
