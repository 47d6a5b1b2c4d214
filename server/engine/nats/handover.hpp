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

/// Moves a link to another server while its old connection still works, so that nothing is lost,
/// repeated or reordered.
///
/// A route between two servers keeps the order of what it carries. So a marker, which is a message
/// to the node's probe subject, that is sent on one connection and heard on the other shows that
/// all before it has crossed too. The stages below use that.
///
/// Threads: the link's loop. Ownership: borrows its arguments. It serves one attempt after another.
class Handover final : Connection::Listener {
 public:
  /// Servers between which no marker passes in this time are taken to be in no cluster.
  static constexpr std::chrono::seconds kRouteTimeout{3};
  /// For other servers of the cluster to learn of the subscriptions, which no marker shows.
  static constexpr std::chrono::milliseconds kSettleTime{250};
  /// For each of the markers that calls wait for.
  static constexpr std::chrono::seconds kMarkerTimeout{8};
  /// How long after the switch late copies are still recognized.
  static constexpr std::chrono::seconds kFilterTime{2};

  struct Result {
    std::shared_ptr<Connection> connection;  ///< It needs a new listener.
    std::vector<Sid> refused;
    bool lossless = false;
  };

  class Owner {
   public:
    /// Every call on the old connection has been answered, and it can be abandoned.
    virtual void on_handed_over(Result result) = 0;
    /// The old connection carries on.
    virtual void on_handover_failed(const std::string& reason) = 0;

   protected:
    ~Owner() = default;
  };

  Handover(Loop& loop, const Subscriptions& subscriptions, Owner& owner)
      : loop_{loop}, subscriptions_{subscriptions}, owner_{owner} {}
  Handover(const Handover&) = delete;
  Handover& operator=(const Handover&) = delete;
  ~Handover() { cancel(); }

  /// Call cancel() if `old` closes before the switch.
  void start(Connection& old, Connection::Options options, Resolver& resolver, Sid probe);
  void cancel();

  bool is_idle() const { return stage_ == Stage::idle; }
  /// Whether the link must start no call.
  bool pauses_calls() const { return stage_ == Stage::pausing || stage_ == Stage::draining; }

  // What the link does on its own connection meanwhile.

  void subscribe(Sid sid);
  void unsubscribe(Sid sid);
  /// Delivers a message of the link's connection, unless it is a marker or a copy.
  void on_link_message(Sid sid, const Message& message);

 private:
  enum class Stage {
    idle,
    subscribing,  // The new connection logs in and gets every subscription.
    routing,      // A marker from new to old shows that the servers are in one cluster.
    settling,
    pausing,    // Calls wait. A marker from new to old follows the last subscription.
    draining,   // A marker from old to both follows the last publication.
    filtering,  // The new connection is the link's.
  };

  void on_ready() override;
  void on_message(Sid sid, const Message& message) override;
  void on_overflow_end() override {}
  void on_lame_duck() override { new_->fail("it is in lame duck mode too"); }
  void on_closed(const std::string& reason) override;

  void enter(Stage stage, Duration timeout);
  void send_marker(Connection& connection);
  bool is_marker(const Message& message) const;
  void on_marker_at_old();
  void on_timer();
  void pause();
  std::function<void(std::vector<Sid>)> after_subscribing(void (Handover::*next)());
  void check_route();
  void flush_route();
  void drain();
  void switch_if_drained();
  void fail_if_full();

  Loop& loop_;
  const Subscriptions& subscriptions_;
  Owner& owner_;

  Stage stage_ = Stage::idle;
  Connection* old_ = nullptr;
  std::shared_ptr<Connection> new_;
  std::optional<DuplicateFilter> filter_;
  std::unordered_set<Sid> late_;  // Made after the new connection had logged in.
  std::vector<Sid> refused_;
  Sid probe_ = 0;
  std::uint64_t marker_ = 0;  // The last one sent.
  bool routed_ = false;
  bool old_is_drained_ = false;
  bool new_has_caught_up_ = false;
  Timer timer_{Waker::to<&Handover::on_timer>(*this)};
};

}  // namespace gyre::nats
