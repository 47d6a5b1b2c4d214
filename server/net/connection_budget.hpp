#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <limits>
#include <string_view>
#include <vector>

#include "server/net/evicting_quota.hpp"
#include "server/runtime/loop.hpp"

namespace gyre {

/// Each limit applies to the whole node.
struct ConnectionLimits {
  static constexpr std::size_t kUnlimited = std::numeric_limits<std::size_t>::max() / 2;

  std::size_t clients = kUnlimited;  ///< Sockets that carry a client, including closing ones.
  std::size_t reserve = kUnlimited;  ///< Further sockets, which clients cannot take.
  std::size_t pending = kUnlimited;  ///< Sockets of one port that have made no request yet.
  std::size_t input_bytes = kUnlimited;
  std::size_t api_body_bytes = kUnlimited;
};

/// Limits the number of sockets that a node has accepted, and the input that they hold.
///
/// Clients may take only some of the sockets. Other connections use the rest, and when none is
/// left, one of those connections is closed for each new one. So a health check or an API call
/// always gets in, however many sockets are silent, idle or closing.
///
/// Threads: a call that takes a loop must run on it; the others may run on any thread.
/// Ownership: outlives the connections.
class ConnectionBudget {
 public:
  /// The kinds of socket that may be closed to make room. A flood of one kind does not displace
  /// the others, because the victim is the oldest of the most numerous kind.
  enum class Kind { pending, pending_internal, idle, closing };

  /// Memory for the body of one authenticated request. Unlike a claim, it is never evicted.
  class Reservation {
   public:
    explicit Reservation(ConnectionBudget& budget) : budget_{budget} {}
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() { release(); }

    /// Returns false if other requests leave no room for this many bytes.
    [[nodiscard]] bool grow_to(std::size_t bytes);
    void release();

   private:
    ConnectionBudget& budget_;
    std::size_t bytes_ = 0;
  };

  /// A connection that holds no more input than this need not claim or reserve it.
  static constexpr std::size_t kUncountedBytes = 4096;

  explicit ConnectionBudget(std::size_t loop_count) : per_loop_(loop_count) {}

  /// Gives the loop its share of the limits. May also be called before the loop runs.
  void set_limits(const Loop& loop, const ConnectionLimits& limits);

  /// Makes `claim` the newest socket of its kind, and closes another if there are too many.
  void make_evictable(const Loop& loop, Kind kind, EvictingQuota::Claim& claim);

  /// Limits the bytes of headers, bodies and messages that have only partly arrived.
  EvictingQuota& unfinished_input(const Loop& loop) { return per_loop_[loop.index()].input; }

  void add_client() { ++clients_; }
  void remove_client() { --clients_; }
  bool has_room_for_client() const { return clients_ < max_clients_; }

  static constexpr std::string_view kTooManyPending = "too many connections are pending";

 private:
  struct alignas(64) PerLoop {
    PerLoop();

    std::array<EvictingQuota, 4> sockets;  // By kind.
    EvictingQuota input;
    std::size_t max_sockets = ConnectionLimits::kUnlimited;  // For the whole node.
    std::size_t protected_sockets = 1;  // How many of each kind this loop never evicts.
  };

  std::vector<PerLoop> per_loop_;
  std::atomic<std::size_t> clients_ = 0;
  std::atomic<std::size_t> max_clients_ = ConnectionLimits::kUnlimited;
  std::atomic<std::size_t> body_bytes_ = 0;
  std::atomic<std::size_t> max_body_bytes_ = ConnectionLimits::kUnlimited;
};

}  // namespace gyre
