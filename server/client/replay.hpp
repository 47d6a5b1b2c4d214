#pragma once

#include <cstddef>

#include "server/client/history_reader.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre {

class Client;
class Subscription;

/// Sends a subscription the publications between its position and the top of its stream, and then
/// lets it go live.
///
/// It reads a page of history only when the socket has taken the one before, and the replays of one
/// client take turns. So a client holds one page however much it has missed, and only in its
/// writer. The publications pass through the Subscriber as live ones do, with its filters and its
/// encoding.
///
/// Threads: the client's loop. Ownership: borrows its arguments, and outlives its coroutine.
class Replay {
 public:
  /// A page ends with the publication that takes it past this size, or past a quarter of
  /// `client.queue_max_size`.
  static constexpr std::size_t kMaxPageBytes = std::size_t{64} << 10;
  static constexpr int kMaxPagePublications = 256;

  Replay(Client& client, Subscription& subscription);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  /// Ends when the subscription is live or has failed, or the client has closed.
  Async<> run();

 private:
  bool is_running() const;
  Async<> wait_for_socket();
  Async<> replay_next_page();
  Async<EngineResult<HistoryReader::Result>> read_page();
  Async<> handle_gap(HistoryPage& page);
  Async<bool> top_is_final(proto::StreamPosition top);
  Async<> send(const HistoryPage& page);
  std::size_t deliver(const SharedPublication& publication, const SharedPublication& base);
  bool may_send(const proto::Publication& publication);
  Waker unblocked_waker() { return Waker::to<&Alarm::wake>(unblocked_); }

  Client& client_;
  Subscription& subscription_;
  HistoryReader& reader_;
  Alarm unblocked_;
  const std::size_t max_page_bytes_;
  int page_limit_ = kMaxPagePublications;  // Follows the size of the publications.
  bool has_sent_ = false;
};

}  // namespace gyre
