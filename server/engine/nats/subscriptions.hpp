#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "server/engine/nats/connection.hpp"

namespace gyre::nats {

struct Subscription {
  std::string subject;
  std::function<void(const Message&)> receiver;
  bool required = false;  ///< If the server refuses it, the connection fails.
};

/// The subscriptions that every connection of a NatsClient must have.
///
/// Threads: the client's loop. Ownership: outlives the connections that it subscribes on.
class Subscriptions {
 public:
  Sid add(Subscription subscription);
  void remove(Sid sid);
  /// Returns null if it has been removed.
  const Subscription* find(Sid sid) const;

  void deliver(Sid sid, const Message& message) const;

  /// Subscribes to `sids` on a ready connection, in batches, and then calls `done` with those that
  /// the server refused. If a required one is refused, the connection fails. `done` is not called
  /// once the connection has closed.
  void restore(NatsConnection& connection, std::vector<Sid> sids,
               std::function<void(std::vector<Sid> refused)> done) const;
  /// The same, for all current subscriptions.
  void restore_all(NatsConnection& connection,
                   std::function<void(std::vector<Sid> refused)> done) const;

 private:
  struct Restoration;

  void restore_batch(const std::shared_ptr<Restoration>& restoration) const;
  void on_refused(Restoration& restoration, Sid sid, const EngineError& error) const;

  // A std::map never rehashes, and an iteration over it can be resumed.
  std::map<Sid, Subscription> by_sid_;
  Sid last_sid_ = 0;
};

}  // namespace gyre::nats
