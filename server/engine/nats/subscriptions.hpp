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
  bool vital = false;  ///< A connection is of no use if the server refuses this one.
};

/// The subscriptions that every connection of a link is to have.
///
/// Threads: the link's loop. Ownership: outlives the connections that it subscribes on.
class Subscriptions {
 public:
  Sid add(Subscription subscription);
  void remove(Sid sid);
  /// Null once it has been removed.
  const Subscription* find(Sid sid) const;

  void deliver(Sid sid, const Message& message) const;

  /// Subscribes to `sids` on a ready connection, a batch at a time, and then calls `done` with
  /// those that the server refused. The refusal of a vital one fails the connection, and `done` is
  /// not called for a connection that has closed.
  void restore(Connection& connection, std::vector<Sid> sids,
               std::function<void(std::vector<Sid> refused)> done) const;
  /// The same for all that there are now.
  void restore_all(Connection& connection,
                   std::function<void(std::vector<Sid> refused)> done) const;

 private:
  struct Restoration;

  void restore_batch(const std::shared_ptr<Restoration>& restoration) const;
  void on_refused(Restoration& restoration, Sid sid, const EngineError& error) const;

  std::map<Sid, Subscription> by_sid_;  // A tree never rehashes, and a walk of it can be resumed.
  Sid last_sid_ = 0;
};

}  // namespace gyre::nats
