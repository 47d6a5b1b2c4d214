#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "bench/load/publisher.hpp"
#include "bench/load/schedule.hpp"
#include "bench/load/subscriber.hpp"
#include "bench/load/traffic_record.hpp"

namespace gyre::load {

/// Where clients and publishers connect, and the protocol that they speak.
struct ServerAccess {
  ServerAccess(const Target& target, const Load& load)
      : clients{target.clients, target.ca_file},
        api{target.api, target.ca_file},
        protocol{make_protocol(target, load)} {}

  Endpoint clients;
  Endpoint api;
  std::unique_ptr<Protocol> protocol;
};

/// `count` names, each of which is `prefix` and a number. The numbers start at `first`.
std::vector<std::string> numbered_names(const std::string& prefix, std::size_t first,
                                        std::size_t count);

/// A set of channels, with their subscribers and publishers. Its owner polls, and calls it between
/// polls.
///
/// Ownership: borrows `server` and the pollers.
class Traffic {
 public:
  /// Signs the tokens and connects nobody. Users are called `name` and a number.
  Traffic(const Load& load, const std::string& name, std::vector<std::string> channels,
          const ServerAccess& server, Poller& poller);

  /// Has more of the first `allowed` subscribers connect, a bounded number at a time. Returns
  /// whether all subscribers have joined.
  bool join(std::uint32_t allowed);
  void connect_publishers(Poller& poller);

  /// Starts a period, and resets the statistics.
  void begin(Time start, Time end);
  void reset_stats() { record_.stats = {}; }
  /// Sends what is due, as far as publishers are free.
  void publish(Time now);
  /// Gives up on the messages of this period that have not been sent.
  void abandon();

  const Schedule& schedule() const { return schedule_; }
  const TrafficRecord& record() const { return record_; }
  /// Whether all that was sent has been answered and has reached everyone.
  bool drained() const;
  Faults faults() const;

 private:
  void publish_from_clients();

  Load load_;
  std::vector<std::string> channels_;
  const ServerAccess& server_;
  TrafficRecord record_;
  Schedule schedule_;
  std::uint64_t unsent_ = 0;

  std::deque<Subscriber> subscribers_;
  std::uint32_t started_ = 0;  // Subscribers that have begun to connect.
  std::vector<std::unique_ptr<Publisher>> publishers_;
  std::vector<OutgoingMessage> batch_;
};

}  // namespace gyre::load
