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

/// Each is for the whole node.
struct ConnectionLimits {
  static constexpr std::size_t kNone = std::numeric_limits<std::size_t>::max() / 2;

  std::size_t clients = kNone;  ///< Sockets that carry a client, also one that is closing.
  std::size_t reserve = kNone;  ///< Further sockets, which clients cannot take.
  std::size_t pending = kNone;  ///< Sockets of one port that have yet to make a request.
  std::size_t input_bytes = kNone;
  std::size_t api_body_bytes = kNone;
};

/// Bounds the accepted sockets of a node, and the input that they hold.
///
/// Clients may take only a part of the sockets. The other connections use whatever clients leave,
/// and when there is none left, one of them is closed for each newcomer. So a health check or a
/// call of the API gets in, however many sockets are silent, idle or closing.
///
/// Threads: the loop that a call concerns; any, if it names none. Ownership: outlives connections.
class ConnectionBudget {
 public:
  /// The kinds of socket that may be closed to make room. A flood of one kind does not displace
  /// the others, because the victim is the oldest of the most numerous kind.
  enum class Kind { pending, pending_internal, idle, closing };

  /// The bytes that one authenticated request holds. They are never taken away from it.
  class Reservation {
   public:
    explicit Reservation(ConnectionBudget& budget) : budget_{budget} {}
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() { release(); }

    /// False if other requests leave no room for so many bytes.
    [[nodiscard]] bool grow_to(std::size_t bytes);
    void release();

   private:
    ConnectionBudget& budget_;
    std::size_t bytes_ = 0;
  };

  /// A connection that holds no more input than this need not claim or reserve it.
  static constexpr std::size_t kUncountedBytes = 4096;

  explicit ConnectionBudget(std::size_t loop_count) : locals_(loop_count) {}

  /// Gives the loop its part of the limits. On that loop, or before it runs.
  void set_limits(const Loop& loop, const ConnectionLimits& limits);

  /// Makes `claim` the newest socket of its kind, and closes another if there are too many.
  void list_socket(const Loop& loop, Kind kind, EvictingQuota::Claim& claim);

  /// The bytes of headers, bodies and messages that have not arrived whole.
  EvictingQuota& unfinished_input(const Loop& loop) { return locals_[loop.index()].input; }

  void add_client() { ++clients_; }
  void remove_client() { --clients_; }
  bool has_room_for_client() const { return clients_ < max_clients_; }

  static constexpr std::string_view kTooManyPending = "too many connections are pending";

 private:
  struct alignas(64) Local {
    Local();

    std::array<EvictingQuota, 4> sockets;  // By kind.
    EvictingQuota input;
    std::size_t max_sockets = ConnectionLimits::kNone;  // On the node.
    std::size_t spared_sockets = 1;                     // Of each kind, on this loop.
  };

  std::vector<Local> locals_;
  std::atomic<std::size_t> clients_ = 0;
  std::atomic<std::size_t> max_clients_ = ConnectionLimits::kNone;
  std::atomic<std::size_t> body_bytes_ = 0;
  std::atomic<std::size_t> max_body_bytes_ = ConnectionLimits::kNone;
};

}  // namespace gyre
