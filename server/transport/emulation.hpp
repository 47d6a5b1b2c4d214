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

// A client whose stream runs only one way sends its commands in requests of their own. These land
// on any loop, and do not wait for one another.

namespace gyre {

class Inbox;
class Session;

/// What became of one request's commands. Nodes tell each other the numbers.
enum class Receipt {
  taken,       ///< The session has them.
  no_session,  ///< There is none by that id, or it closed first.
  overrun,     ///< Too much was waiting, or for too long. The session has been closed for it.
};

/// The node's open inboxes, by session id.
///
/// Threads: any loop; `loop` is the caller's. Ownership: borrows the inboxes.
class Inboxes {
 public:
  Future<Receipt> deliver(Loop& loop, std::string session_id, std::string commands);

 private:
  friend class Inbox;

  struct Address {
    Loop* loop = nullptr;
    Inbox* inbox = nullptr;  // Only `loop` may follow it.
  };
  struct Directory {
    std::unordered_map<std::string_view, Address> addresses;  // Keys are the sessions'.
  };

  void add(std::string_view session_id, Address address);
  void remove(std::string_view session_id);
  Address find(std::string_view session_id);

  Sharded<Directory> shards_;
};

/// Hands commands to one session in the order of their arrival, as fast as it accepts them.
///
/// None is dropped from a session that lives on: SDKs never repeat such a request, so past
/// any of the bounds the session is closed instead, and the client starts afresh.
///
/// Threads: the session's loop. Ownership: borrows its arguments.
class Inbox {
 public:
  static constexpr std::size_t kMaxWaitingRequests = 1024;
  static constexpr std::size_t kMaxWaitingBytes = std::size_t{1} << 20;
  static constexpr std::chrono::seconds kMaxWait{10};

  /// Open from now on.
  Inbox(Inboxes& inboxes, Session& session, EvictingQuota& unfinished_input);
  ~Inbox();

  /// The session accepts input.
  void resume();

 private:
  friend class Inboxes;

  struct Request {
    std::string commands;
    Completion<Receipt> done;
    TimePoint deadline;
  };

  void add(std::string commands, Completion<Receipt> done);
  void on_deadline();
  void on_evicted();
  void overrun(std::string_view reason);
  void turn_all_away(Receipt receipt);

  Inboxes& inboxes_;
  Session& session_;
  EvictingQuota& unfinished_input_;
  std::list<Request> waiting_;  // Unlike a deque, it holds no memory while empty.
  std::size_t waiting_bytes_ = 0;
  std::size_t running_bytes_ = 0;  // Of the request that the session is not done with.
  EvictingQuota::Claim claim_{Waker::to<&Inbox::on_evicted>(*this)};
  Timer deadline_{Waker::to<&Inbox::on_deadline>(*this)};
};

}  // namespace gyre
