#include "bench/load/report.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include <fmt/format.h>

#include "proto/json_writer.hpp"

namespace gyre::load {
namespace {

/// Marks a figure that does not apply. It propagates through arithmetic, and is written as null.
constexpr double none = std::numeric_limits<double>::quiet_NaN();

double to_double(std::optional<std::uint64_t> count) {
  return count ? static_cast<double>(*count) : none;
}
double to_double(std::optional<Duration> time) { return time ? to_seconds(*time) : none; }
double per(double amount, double whole) { return whole > 0 ? amount / whole : none; }
double microseconds(const Histogram& times, double share) {
  return to_double(times.quantile(share)) * 1e6;
}

/// Figures that are computed from a result. A share is the part of one core that was used while
/// publishing or measuring pings, or while connecting in a run with neither.
struct DerivedFigures {
  DerivedFigures(const Plan& plan, const Result& result)
      : published{result.publishing.elapsed > Duration{}},
        pinged{plan.pings > 0},
        measured{pinged ? result.pinging : result.publishing},
        cost{published || pinged ? measured : result.connecting},
        seconds{to_seconds(cost.elapsed)},
        deliveries{result.main.deliveries + result.quiet.deliveries},
        deliveries_per_second{published ? to_double(deliveries) / seconds : none},
        deliveries_per_read{
            per(to_double(deliveries), to_double(result.main.reads + result.quiet.reads))},
        connects_per_second{per(plan.load.clients, to_double(result.connecting.elapsed))},
        cpu_per_delivery{per(to_double(result.publishing.server), to_double(deliveries))},
        cpu_per_connection{to_double(result.connecting.server) / plan.load.clients},
        cpu_per_ping{per(to_double(result.pinging.server), to_double(result.main.pings))},
        bytes_per_client{(to_double(result.memory.idle) - to_double(result.memory.before)) /
                         plan.load.clients},
        server_share{share(cost.server)},
        generator_share{share(cost.generator_busy)},
        late_us{microseconds(result.lateness, 0.99)} {
    // Lateness matters once it is both more than a wake-up and much of the latency reported.
    late = late_us > 1000 && late_us > microseconds(result.main.latency, 0.99) / 2;
    // Beside a saturated server the generator looks busy too, because it makes many small polls.
    const bool server_saturated =
        !cost.server_threads.empty() && share(cost.server_threads[0]) > 0.9;
    saturated = generator_share > 0.9 && !server_saturated;
    if (plan.load.rate > 0) {
      const double grace = std::max(0.25, plan.duration / 20);
      sustained = result.faults.unsent == 0 && seconds <= plan.duration + grace;
    }
  }

  double share(std::optional<Duration> used) const { return per(to_double(used), seconds); }

  bool published;
  bool pinged;
  const Cost& measured;
  const Cost& cost;
  double seconds;
  std::uint64_t deliveries;
  double deliveries_per_second;
  double deliveries_per_read;
  double connects_per_second;
  double cpu_per_delivery;
  double cpu_per_connection;
  double cpu_per_ping;
  double bytes_per_client;
  double server_share;
  double generator_share;
  double late_us;
  bool late = false;
  bool saturated = false;
  std::optional<bool> sustained;
};

std::string with_commas(double number) {
  if (!std::isfinite(number)) return "-";
  const auto magnitude = static_cast<std::uint64_t>(std::llrint(std::abs(number)));
  return fmt::format("{}{}", number < 0 ? "-" : "", fmt::group_digits(magnitude));
}

std::string pluralized(double number, std::string_view noun) {
  const bool whole = number == std::floor(number);
  return fmt::format("{} {}{}", whole ? with_commas(number) : fmt::format("{:g}", number), noun,
                     number == 1 ? "" : "s");
}

std::string format_time(double seconds) {
  if (std::isnan(seconds)) return "-";
  if (seconds < 1e-6) return fmt::format("{:.0f} ns", seconds * 1e9);
  if (seconds < 1e-3) return fmt::format("{:.1f} µs", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.1f} ms", seconds * 1e3);
  return fmt::format("{:.2f} s", seconds);
}

std::string percent(double share) { return with_commas(share * 100) + "%"; }

std::string mebibytes(std::optional<std::uint64_t> bytes) {
  return bytes ? fmt::format("{:.1f} MiB", to_double(bytes) / (1 << 20)) : "-";
}

std::string describe(const Histogram& latency) {
  const auto at = [&](double share) { return format_time(to_double(latency.quantile(share))); };
  return fmt::format("p50 {}, p99 {}, max {}", at(0.5), at(0.99), at(1));
}

std::string describe(const Load& load) {
  std::string text =
      pluralized(load.clients, "client") + " in " + pluralized(load.channels, "channel");
  if (load.subscriptions > 1) text += fmt::format(" ({} each)", load.subscriptions);
  if (!load.publishes()) return text;
  text += ", " + (load.rate > 0 ? pluralized(load.rate, "message") + "/s"
                                : with_commas(load.outstanding) + " outstanding");
  if (load.burst > 1) text += fmt::format(" in bursts of {}", load.burst);
  return text + ", " + with_commas(load.payload_bytes) + " bytes each";
}

std::string describe(const Faults& faults) {
  std::string text;
  for (const auto& [name, member] : fault_counts) {
    const std::uint64_t count = faults.*member;
    if (count > 0) text += fmt::format("{} {} {}", text.empty() ? "FAILED:" : ",", count, name);
  }
  return text.empty() ? "passed: nothing lost, duplicated or out of order" : text;
}

std::string describe_generator(const DerivedFigures& derived) {
  std::string text = percent(derived.generator_share) + " busy";
  if (!std::isnan(derived.late_us))
    text += ", " + format_time(derived.late_us / 1e6) + " late at p99";
  if (derived.saturated) return text + ": IT WAS A LIMIT, so the server may do better than this";
  if (derived.late) return text + ": IT WAS A LIMIT, and much of the latency is its own";
  return text + ": not the limit";
}

}  // namespace

// docs/sizing.md explains the main fields. Of the others:
// - `seconds`, `published` and `deliveries` cover the measured part, up to its last delivery. The
//   counts of faults include the warm-up.
// - Latencies are exact to 1%. In a closed loop they count from when the window had room.
// - CPU shares are in cores, the busiest thread first. They cover the connecting if neither
//   messages nor pings are measured.
// - `rss_peak_bytes` is the highest of ten samples a second, and `rss_after_bytes` is read --settle
//   after the load. Memory that several processes share counts once for each.
std::string json_report(const Plan& plan, const Result& result) {
  const DerivedFigures derived{plan, result};
  const Load& load = plan.load;
  std::string line;
  proto::JsonWriter json{line};
  const auto rounded = [](double value) { return std::round(value * 1e3) / 1e3; };
  const auto put = [&](std::string_view name, double value) {
    json.key(name).number(rounded(value));
  };
  const auto put_latency = [&](const std::string& name, const Histogram& latency) {
    put(name + "_p50_us", microseconds(latency, 0.5));
    put(name + "_p99_us", microseconds(latency, 0.99));
    put(name + "_max_us", microseconds(latency, 1));
  };

  // These times are on CLOCK_MONOTONIC, so that a profile can be cut to one phase.
  const auto put_span = [&](const std::string& name, const Cost& cost) {
    const auto put_time = [&](const char* suffix, Time time) {
      json.key(name + suffix);
      time == Time{} ? json.null() : json.number(time.time_since_epoch().count());
    };
    put_time("_began_ns", cost.began);
    put_time("_ended_ns", cost.began + cost.elapsed);
  };

  json.begin_object();
  json.key("scenario").string(plan.scenario).key("dialect").string(plan.target.dialect);
  put("clients", load.clients);
  put("channels", load.channels);
  put("subscriptions", load.subscriptions);
  put("payload_bytes", load.payload_bytes);
  put("rate", load.rate);
  put("burst", load.burst);
  put("outstanding", load.outstanding);
  put("batch", load.batch);
  put("publishers", load.publishers);

  json.key("ok").boolean(result.faults == Faults{});
  for (const auto& [name, member] : fault_counts) json.key(name).number(result.faults.*member);
  json.key("first_trouble");
  result.first_trouble.empty() ? json.null() : json.string(result.first_trouble);

  put("seconds", derived.published || derived.pinged ? derived.seconds : none);
  json.key("published").number(result.main.published + result.quiet.published);
  json.key("deliveries").number(derived.deliveries);
  put("deliveries_per_second", derived.deliveries_per_second);
  put("deliveries_per_read", derived.deliveries_per_read);
  put("bytes_per_delivery", per(to_double(result.main.bytes), to_double(result.main.deliveries)));
  json.key("pings").number(result.main.pings);
  put_latency("latency", result.main.latency);
  put_latency("quiet", result.quiet.latency);
  put("connect_seconds", to_double(result.connecting.elapsed));
  put("connects_per_second", derived.connects_per_second);
  put("tls_resumed", plan.target.clients.tls ? result.resumed : none);

  put("cpu_ns_per_delivery", derived.cpu_per_delivery * 1e9);
  put("cpu_ns_per_connection", derived.cpu_per_connection * 1e9);
  put("cpu_ns_per_ping", derived.cpu_per_ping * 1e9);
  put("server_cpu_share", derived.server_share);
  json.key("thread_cpu_shares");
  if (derived.cost.server) {
    json.begin_array();
    for (const Duration used : derived.cost.server_threads)
      json.number(rounded(derived.share(used)));
    json.end_array();
  } else {
    json.null();
  }
  json.key("process_cpu_shares").begin_object();
  for (const auto& [id, used] : derived.cost.server_processes) {
    json.key(std::to_string(id)).number(rounded(derived.share(used)));
  }
  json.end_object();
  put("rss_before_bytes", to_double(result.memory.before));
  put("rss_idle_bytes", to_double(result.memory.idle));
  put("rss_peak_bytes", to_double(result.memory.peak));
  put("rss_after_bytes", to_double(result.memory.after));
  put("rss_bytes_per_client", derived.bytes_per_client);

  put("generator_busy_share", derived.generator_share);
  put("generator_late_p99_us", derived.late_us);
  json.key("generator_limited").boolean(derived.late || derived.saturated);
  json.key("sustained");
  derived.sustained ? json.boolean(*derived.sustained) : json.null();
  put_span("connect", result.connecting);
  put_span("load", derived.measured);
  json.end_object();
  return line;
}

std::string text_report(const Plan& plan, const Result& result) {
  const DerivedFigures derived{plan, result};
  std::string text =
      fmt::format("{} ({}): {}\n\n", plan.scenario, plan.target.dialect, describe(plan.load));
  const auto row = [&](std::string_view label, const std::string& value) {
    text += fmt::format("  {:<11}{}\n", label, value);
  };

  row("checks", describe(result.faults));
  if (!result.first_trouble.empty()) row("", "the first trouble was " + result.first_trouble);
  row("connected",
      fmt::format("in {}, {} a second", format_time(to_double(result.connecting.elapsed)),
                  with_commas(derived.connects_per_second)));
  if (plan.load.tls_resume) row("resumed", pluralized(result.resumed, "TLS session"));
  if (derived.published) {
    row("delivered",
        fmt::format("{} in {}, {} a second", with_commas(to_double(derived.deliveries)),
                    format_time(derived.seconds), with_commas(derived.deliveries_per_second)));
    if (derived.sustained == false) {
      row("", "NOT SUSTAINED: the schedule was for " + format_time(plan.duration));
    }
    if (plan.load.publishes()) row("latency", describe(result.main.latency));
    if (plan.quiet_rate > 0) row("quiet", describe(result.quiet.latency));
  }
  if (derived.pinged) {
    row("answered",
        pluralized(to_double(result.main.pings), "ping") + " in " + format_time(derived.seconds));
  }

  if (derived.cost.server) {
    std::string each;
    if (derived.published) each = format_time(derived.cpu_per_delivery) + " a delivery, ";
    if (derived.pinged) each = format_time(derived.cpu_per_ping) + " a ping, ";
    row("CPU", fmt::format("{}{} a connection, {} of a core", each,
                           format_time(derived.cpu_per_connection), percent(derived.server_share)));
    std::string threads;
    for (const Duration used : derived.cost.server_threads) {
      if (derived.share(used) >= 0.005) threads += percent(derived.share(used)) + " ";
    }
    if (!threads.empty()) row("threads", threads + "(those at work)");
    const Memory& memory = result.memory;
    row("memory",
        fmt::format("{} before, {} with idle clients ({} bytes each)", mebibytes(memory.before),
                    mebibytes(memory.idle), with_commas(derived.bytes_per_client)));
    row("", fmt::format("{} at the peak, {} at the end", mebibytes(memory.peak),
                        mebibytes(memory.after)));
  } else {
    row("CPU", plan.pids.empty() ? "not measured: give the server's --pid"
                                 : "not measured: the server's process has ended");
  }
  row("generator", describe_generator(derived));
  return text;
}

}  // namespace gyre::load
