#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "server/engine/nats/connection.hpp"
#include "server/engine/nats/duplicate_filter.hpp"
#include "server/engine/nats/subscriptions.hpp"

namespace gyre::nats {

/// Moves the client to another server while the old connection still works, so that no message is
/// lost, repeated or reordered.
///
/// The stages rely on markers, which are messages to the node's probe subject. A route between two
/// servers keeps messages in order. So when a marker that was sent on one connection arrives on the
/// other, everything sent before it has arrived too.
///
/// Threads: the client's loop. Ownership: borrows its arguments. It can be reused for further
/// attempts.
class ServerMigration final : NatsConnection::Listener {
 public:
  /// If no marker passes between the servers in this time, they are assumed to be unconnected.
  static constexpr std::chrono::seconds kRouteTimeout{3};
  /// Time for the cluster's other servers to learn of the subscriptions. No marker can show that.
  static constexpr std::chrono::milliseconds kSettleTime{250};
  /// The timeout of each marker that calls are paused for.
  static constexpr std::chrono::seconds kMarkerTimeout{8};
  /// How long after the switch late duplicates are still recognized.
  static constexpr std::chrono::seconds kFilterTime{2};

  struct Result {
    std::shared_ptr<NatsConnection> connection;  ///< It needs a new listener.
    std::vector<Sid> refused;
    bool lossless = false;
  };

  class Owner {
   public:
    /// Every call on the old connection has been answered, and it can be abandoned.
    virtual void on_migrated(Result result) = 0;
    /// The old connection stays in use.
    virtual void on_migration_failed(const std::string& reason) = 0;

   protected:
    ~Owner() = default;
  };

  ServerMigration(Loop& loop, const Subscriptions& subscriptions, Owner& owner)
      : loop_{loop}, subscriptions_{subscriptions}, owner_{owner} {}
  ServerMigration(const ServerMigration&) = delete;
  ServerMigration& operator=(const ServerMigration&) = delete;
  ~ServerMigration() { cancel(); }

  /// Call cancel() if `old` closes before the switch.
  void start(NatsConnection& old, NatsConnection::Options options, Resolver& resolver, Sid probe);
  void cancel();

  bool is_idle() const { return stage_ == Stage::idle; }
  /// While this is true, the client must start no call.
  bool pauses_calls() const { return stage_ == Stage::pausing || stage_ == Stage::draining; }

  // The client reports what happens on its own connection through these.

  void subscribe(Sid sid);
  void unsubscribe(Sid sid);
  /// Delivers the message, unless it is a marker or a duplicate.
  void on_client_message(Sid sid, const Message& message);

 private:
  enum class Stage {
    idle,
    subscribing,  // The new connection logs in and subscribes to everything.
    routing,      // A marker from new to old shows that the servers are in one cluster.
    settling,
    pausing,    // Calls are paused. A marker from new to old follows the last subscription.
    draining,   // A marker from old to both follows the last publication.
    filtering,  // The client uses the new connection, and late duplicates are dropped.
  };

  void on_ready() override;
  void on_message(Sid sid, const Message& message) override;
  void on_overflow_end() override {}
  void on_lame_duck() override { new_->fail("it is in lame duck mode too"); }
  void on_closed(const std::string& reason) override;

  void enter(Stage stage, Duration timeout);
  void send_marker(NatsConnection& connection);
  bool is_marker(const Message& message) const;
  void on_marker_at_old();
  void on_timer();
  void pause();
  std::function<void(std::vector<Sid>)> after_subscribing(void (ServerMigration::*next)());
  void check_route();
  void flush_route();
  void drain();
  void switch_if_drained();
  void fail_if_full();

  Loop& loop_;
  const Subscriptions& subscriptions_;
  Owner& owner_;

  Stage stage_ = Stage::idle;
  NatsConnection* old_ = nullptr;
  std::shared_ptr<NatsConnection> new_;
  std::optional<DuplicateFilter> filter_;
  std::unordered_set<Sid> late_;  // Subscriptions made after the new connection logged in.
  std::vector<Sid> refused_;
  Sid probe_ = 0;
  std::uint64_t marker_ = 0;  // The number of the last marker sent.
  bool routed_ = false;
  bool old_is_drained_ = false;
  bool new_has_caught_up_ = false;
  Timer timer_{Waker::to<&ServerMigration::on_timer>(*this)};
};

}  // namespace gyre::nats
