#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "bench/load/publisher.hpp"
#include "bench/load/schedule.hpp"
#include "bench/load/subscriber.hpp"
#include "bench/load/tally.hpp"

namespace gyre::load {

/// The way to the server.
struct Route {
  Endpoint clients;
  Endpoint api;
  std::unique_ptr<Dialect> dialect;
};

/// A set of channels, with their subscribers and publishers. Its owner polls, and calls it between
/// polls.
///
/// Ownership: borrows the route and the pollers.
class Traffic {
 public:
  /// Signs the tokens and connects nobody. Users are called `name` and a number.
  Traffic(const Load& load, const std::string& name, std::vector<std::string> channels,
          const Route& route, Poller& poller);

  /// Has more subscribers connect, a bounded number at a time. Returns whether all have joined.
  bool join();
  void connect_publishers(Poller& poller);

  /// Starts a period, and its figures from zero.
  void begin(Time start, Time end);
  /// Sends what is due, as far as publishers are free.
  void publish(Time now);
  /// Gives up on the messages of this period that have not been sent.
  void abandon();

  const Schedule& schedule() const { return schedule_; }
  const Tally& tally() const { return tally_; }
  /// Whether all that was sent has been answered and has reached everyone.
  bool drained() const;
  Faults faults() const;

 private:
  Load load_;
  std::vector<std::string> channels_;
  const Route& route_;
  Tally tally_;
  Schedule schedule_;
  std::uint64_t unsent_ = 0;

  std::deque<Subscriber> subscribers_;
  std::uint32_t started_ = 0;  // Subscribers that have begun to connect.
  std::vector<std::unique_ptr<Publisher>> publishers_;
  std::vector<Outgoing> batch_;
};

}  // namespace gyre::load
