#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/load/crowd/api_client.hpp"
#include "bench/load/crowd/json_client.hpp"
#include "bench/load/crowd/probe.hpp"
#include "bench/load/process_meter.hpp"

namespace gyre::load {

/// Runs one crowd against one server, and provides the steps that crowds share. Every step throws
/// Failure if it cannot be done, and CheckFailure if the server does something wrong.
///
/// Ownership: borrows the plan.
class CrowdRun {
 public:
  using Step = std::function<void()>;
  using ChannelsOf = std::function<std::vector<std::string>(std::size_t client)>;

  explicit CrowdRun(const CrowdPlan& plan);

  const CrowdPlan& plan() const { return plan_; }
  const ServerAccess& server() const { return server_; }
  Poller& poller() { return poller_; }
  /// For the few connections that must not wait behind the crowd's.
  Poller& urgent_poller() { return urgent_; }

  /// Multiplies a full-size count by --scale. The result is at least 2.
  std::size_t scaled(std::size_t count) const;
  std::string channel(std::string_view name) const;

  /// Connects `count` clients, a few at a time. Client number 7 is the user "7".
  std::deque<JsonClient> connect(std::size_t count, const ChannelsOf& channels_of = {});
  /// Calls the API, and waits for the body of the response.
  std::string call(std::string_view method, std::string_view body);

  /// Runs `step` during a wait, and outside any client's callback.
  void after(Duration delay, Step step);
  /// Serves the connections until `done`. It is asked often, so it must be cheap.
  void wait_for(std::string_view what, const std::function<bool()>& done);

  /// Reports the probe's figures, and the server's CPU and memory, while `work` runs.
  void measure(const Step& work) { measure_at_once(nullptr, work); }
  /// The same for `finish`. The server is stopped while `send` runs, so it finds all of that input
  /// waiting at once, however slow this program is.
  void measure_at_once(const Step& send, const Step& finish);

  void report(std::string_view name, double value);
  /// All that was reported, as a JSON object.
  std::string json_report() const { return "{" + report_ + "}"; }

 private:
  const CrowdPlan& plan_;
  ProcessMeter meter_;
  ServerAccess server_;
  Poller poller_;
  Poller urgent_;
  ApiClient api_;
  std::multimap<Time, Step> timers_;
  std::optional<Probe> probe_;
  std::string report_;
};

}  // namespace gyre::load
