#include "bench/load/run.hpp"

#include <algorithm>
#include <deque>
#include <functional>

#include <fmt/core.h>

#include "bench/load/process_meter.hpp"
#include "bench/load/progress.hpp"
#include "bench/load/traffic.hpp"
#include "server/runtime/process.hpp"

namespace gyre::load {
namespace {

using namespace std::chrono_literals;

/// How often progress is shown and memory is sampled.
constexpr Duration sample_interval = 100ms;
/// Time for a server to finish with its new clients, or for a late duplicate to arrive.
constexpr Duration short_rest = 200ms;

void require_descriptors(const Plan& plan) {
  raise_descriptor_limit();
  const std::size_t needed = std::size_t{plan.load.clients} + plan.load.publishers + 16;
  if (needed <= descriptor_limit()) return;
  throw Failure{fmt::format(
      "{} clients need {} open files and the limit is {}; raise it (ulimit -Hn, or LimitNOFILE), "
      "or run several gyre-bench with a --channel-prefix each",
      plan.load.clients, needed, descriptor_limit())};
}

class Run {
 public:
  explicit Run(const Plan& plan)
      : plan_{plan}, meter_{plan.pids}, progress_{plan.progress}, server_{plan.target, plan.load} {
    poller_.add(urgent_);
    const std::string& prefix = plan.target.channel_prefix;
    traffic_.emplace_back(plan.load, prefix, numbered_names(prefix, 0, plan.load.channels), server_,
                          poller_);
    if (plan.quiet_rate == 0) return;
    const Load quiet{
        .publishers = 1, .payload_bytes = plan.load.payload_bytes, .rate = plan.quiet_rate};
    const std::string name = prefix + "quiet";
    traffic_.emplace_back(quiet, name, std::vector{name}, server_, urgent_);
  }

  Result execute() {
    Memory& memory = result_.memory;
    const bool publishes = plan_.load.publishes() || plan_.quiet_rate > 0;

    memory.before = sample_memory();
    result_.connecting = cost_of([&] { connect(); });
    rest("idle", publishes ? short_rest : from_seconds(plan_.duration));
    memory.idle = sample_memory();

    if (publishes) {
      for (Traffic& traffic : traffic_) traffic.connect_publishers(urgent_);
      publish("warming up", from_seconds(plan_.warmup));
      result_.publishing = cost_of([&] { publish("measuring", from_seconds(plan_.duration)); });
      result_.main = traffic_.front().record().stats;
      result_.lateness = traffic_.front().schedule().lateness();
      if (traffic_.size() > 1) result_.quiet = traffic_.back().record().stats;
    }
    if (plan_.pings > 0) measure_pings();
    rest("settling", std::max(from_seconds(plan_.settle), publishes ? short_rest : 0s));
    memory.after = sample_memory();

    for (const Traffic& traffic : traffic_) {
      const Faults faults = traffic.faults();
      for (const auto& [name, member] : fault_counts) result_.faults.*member += faults.*member;
      if (result_.first_trouble.empty()) result_.first_trouble = traffic.record().first_trouble;
    }
    return result_;
  }

 private:
  void connect() {
    const TrafficRecord& record = traffic_.front().record();
    const auto describe = [&] {
      return fmt::format("{} of {}", record.joined, plan_.load.clients);
    };
    const Duration gap = from_seconds(plan_.ramp / plan_.load.clients);
    const Duration patience = gap + from_seconds(plan_.timeout);
    std::uint32_t allowed = 0;
    Time next_allowed = Clock::now();
    const auto release = [&] {
      for (const Time now = Clock::now(); next_allowed <= now;) {
        next_allowed = ++allowed < plan_.load.clients ? next_allowed + gap : Time::max();
      }
      return allowed;
    };
    for (Traffic& traffic : traffic_) {
      Time deadline = Clock::now() + patience;
      while (!traffic.join(release())) {
        const std::uint32_t before = traffic.record().joined;
        const Time now = turn(std::min(deadline, next_allowed), "connecting", describe);
        if (traffic.record().joined > before) deadline = now + patience;
        if (now < deadline) continue;
        throw Failure{fmt::format(
            "{} clients have subscribed, and no more in {} s; check --dialect, --tls and the "
            "server's limit on open files",
            describe(), plan_.timeout)};
      }
    }
    result_.resumed = record.resumed;
    const std::uint32_t offered = plan_.load.tls_resume ? plan_.load.clients - 1 : 0;
    if (record.resumed >= offered) return;
    throw Failure{fmt::format("--tls-resume: the server resumed {} of {} TLS sessions",
                              record.resumed, offered)};
  }

  /// Publishes for `length`, and waits for the last message to arrive. So a period's cost and its
  /// deliveries belong together exactly.
  void publish(std::string_view phase, Duration length) {
    const Duration timeout = from_seconds(plan_.timeout);
    const Time start = Clock::now();
    const Time end = start + length;
    for (Traffic& traffic : traffic_) traffic.begin(start, end);
    const auto describe = [&] {
      const DeliveryStats& stats = traffic_.front().record().stats;
      return fmt::format("{:.1f} of {:g} s, {} published, {} delivered",
                         to_seconds(Clock::now() - start), to_seconds(length), stats.published,
                         stats.deliveries);
    };

    for (Time now = start;;) {
      Time wake = now < end ? end : Time::max();
      Time active = end;
      bool finished = now >= end;
      for (Traffic& traffic : traffic_) {
        if (now >= end + timeout) traffic.abandon();
        traffic.publish(now);
        wake = std::min(wake, traffic.schedule().next());
        active = std::max(active, traffic.record().last_delivery);
        finished = finished && traffic.schedule().left() == 0 && traffic.drained();
      }
      if (finished || now >= active + timeout) return;
      now = turn(wake, phase, describe);
    }
  }

  /// Servers spread their first pings in different ways, so the measuring starts when every client
  /// has had one. From then on, as many pings as there are clients make one whole interval.
  void measure_pings() {
    Traffic& traffic = traffic_.front();
    const TrafficRecord& record = traffic.record();
    const std::uint64_t clients = plan_.load.clients;
    await_pings("awaiting the first pings", record.pinged, clients);
    traffic.reset_stats();
    result_.pinging =
        cost_of([&] { await_pings("measuring", record.stats.pings, clients * plan_.pings); });
    result_.main = record.stats;
  }

  /// Serves the sockets until that has raised `count` to `goal`, or a client has been closed.
  void await_pings(std::string_view phase, const auto& count, std::uint64_t goal) {
    const TrafficRecord& record = traffic_.front().record();
    const auto describe = [&] { return fmt::format("{} of {} pings", count, goal); };
    Time deadline = Clock::now() + from_seconds(plan_.timeout);
    while (count < goal && record.first_trouble.empty()) {
      const std::uint64_t before = count;
      const Time now = turn(deadline, phase, describe);
      if (count > before) deadline = now + from_seconds(plan_.timeout);
      if (now < deadline) continue;
      throw Failure{fmt::format(
          "{} have come, and no more in {} s; --timeout must be above the server's ping interval",
          describe(), plan_.timeout)};
    }
  }

  /// Waits, and answers pings meanwhile.
  void rest(std::string_view phase, Duration length) {
    const Time end = Clock::now() + length;
    const auto describe = [&] { return fmt::format("{:g} s", to_seconds(length)); };
    for (Time now = Clock::now(); now < end;) now = turn(end, phase, describe);
  }

  /// Serves the sockets, sleeping until `wake` at the latest. Returns the time.
  Time turn(Time wake, std::string_view phase, const auto& describe) {
    const Time before = Clock::now();
    if (before >= next_sample_) {
      next_sample_ = before + sample_interval;
      sample_memory();
      if (progress_.wants(phase, before)) progress_.show(phase, describe(), before);
    }
    const std::size_t events =
        plan_.spin ? poller_.poll() : poller_.poll_until(std::min(wake, next_sample_));
    if (events == Poller::max_events) urgent_.poll();

    const Time now = Clock::now();
    if (events > 0) serving_ += now - before;
    return now;
  }

  std::optional<std::uint64_t> sample_memory() {
    const std::optional<std::uint64_t> bytes = meter_.resident_bytes();
    result_.memory.peak = std::max(result_.memory.peak, bytes);
    return bytes;
  }

  /// With --spin the generator always uses a whole core, so only polls that found events count.
  Duration busy() const { return plan_.spin ? serving_ : own_cpu(); }

  Cost cost_of(const auto& phase) {
    std::optional<CpuTimes> before = meter_.cpu();
    const Time start = Clock::now();
    const Duration busy_before = busy();
    phase();
    Cost cost{
        .began = start, .elapsed = Clock::now() - start, .generator_busy = busy() - busy_before};

    const std::optional<CpuTimes> after = meter_.cpu();
    if (!before || !after) return cost;
    cost.server = after->total - before->total;
    for (const auto& [id, used] : after->processes) {
      cost.server_processes[id] = used - before->processes[id];
    }
    for (const auto& [id, used] : after->threads) {
      cost.server_threads.push_back(used - before->threads[id]);
    }
    std::ranges::sort(cost.server_threads, std::greater{});
    return cost;
  }

  const Plan& plan_;
  ProcessMeter meter_;
  Progress progress_;
  ServerAccess server_;
  // The publishers and the quiet channel's client do not queue behind thousands of subscribers,
  // or the generator's own backlog would be counted as the server's.
  Poller poller_;
  Poller urgent_;
  std::deque<Traffic> traffic_;  // The load, then any quiet channel.

  Time next_sample_;
  Duration serving_{};
  Result result_;
};

}  // namespace

Result run(const Plan& plan) {
  require_descriptors(plan);
  return Run{plan}.execute();
}

}  // namespace gyre::load
