#pragma once

#include <chrono>
#include <cstddef>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>

#include "server/net/evicting_quota.hpp"
#include "server/runtime/async.hpp"
#include "util/sharded.hpp"

// A client on SSE or HTTP streaming sends its commands in separate HTTP requests (emulation). These
// requests arrive on any loop, and the client does not wait for one before it sends the next.

namespace gyre {

class EmulationInbox;
class Session;

/// The result of one emulation request. Its numeric values are sent between nodes.
enum class EmulationStatus {
  accepted,    ///< The session has taken the commands.
  no_session,  ///< No session has that id, or it closed first.
  overloaded,  ///< Requests were too many or waited too long, so the session was closed.
};

/// The node's open inboxes, by session id.
///
/// Threads: any loop; `loop` is the caller's. Ownership: borrows the inboxes.
class EmulationInboxes {
 public:
  Future<EmulationStatus> deliver(Loop& loop, std::string session_id, std::string commands);

 private:
  friend class EmulationInbox;

  struct Address {
    Loop* loop = nullptr;
    EmulationInbox* inbox = nullptr;  // Only `loop` may dereference it.
  };
  struct Shard {
    std::unordered_map<std::string_view, Address> addresses;  // The sessions own the keys.
  };

  void add(std::string_view session_id, Address address);
  void remove(std::string_view session_id);
  Address find(std::string_view session_id);

  Sharded<Shard> shards_;
};

/// Hands commands to one session in the order of their arrival, as fast as it accepts them.
///
/// SDKs never retry an emulation request, so a command is never dropped from a session that stays
/// open. Past any of the limits the session is closed instead, and the client reconnects.
///
/// Threads: the session's loop. Ownership: borrows its arguments.
class EmulationInbox {
 public:
  static constexpr std::size_t kMaxWaitingRequests = 1024;
  static constexpr std::size_t kMaxWaitingBytes = std::size_t{1} << 20;
  static constexpr std::chrono::seconds kMaxWait{10};

  /// Registers itself in `inboxes` until it is destroyed.
  EmulationInbox(EmulationInboxes& inboxes, Session& session, EvictingQuota& unfinished_input);
  ~EmulationInbox();

  /// Call when the session accepts input again.
  void resume();

 private:
  friend class EmulationInboxes;

  struct Request {
    std::string commands;
    Completion<EmulationStatus> done;
    TimePoint deadline;
  };

  void add(std::string commands, Completion<EmulationStatus> done);
  void on_deadline();
  void on_evicted();
  void close_overloaded(std::string_view reason);
  void fail_waiting(EmulationStatus status);

  EmulationInboxes& inboxes_;
  Session& session_;
  EvictingQuota& unfinished_input_;
  std::list<Request> waiting_;  // Unlike a deque, it holds no memory while empty.
  std::size_t waiting_bytes_ = 0;
  std::size_t running_bytes_ = 0;  // The size of the request that the session is working on.
  EvictingQuota::Claim claim_{Waker::to<&EmulationInbox::on_evicted>(*this)};
  Timer deadline_{Waker::to<&EmulationInbox::on_deadline>(*this)};
};

}  // namespace gyre
