#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "server/engine/redis/publish_lease.hpp"
#include "server/engine/redis/publish_window.hpp"
#include "server/engine/redis/router.hpp"

namespace gyre::redis {

/// Sits in front of the router, and holds publications back while the lease has expired or the
/// publish window is closed. Other calls wait only behind a call for the same slot, to keep their
/// order. A call that has waited for `io_timeout` fails without being sent.
///
/// Threads: the shard's loop. Ownership: borrows its arguments.
class PublishQueue {
 public:
  PublishQueue(const ShardEnvironment& env, const Names& names, Router& router,
               const PublishLease& lease, const std::string& node_id)
      : env_{env}, names_{names}, router_{router}, lease_{lease}, node_id_{node_id} {}

  /// See Router for these two.
  void call(Request request, EngineCompletion<Reply> done);
  void drain(Completion<Done> done);

  /// Sends the waiting calls that are now allowed.
  void resume();

  /// Announces this node as a reader. The others' receipts then show that they are readers too.
  void announce_reader();
  /// The node is stopping: tells the others not to wait for it.
  void stop_reading();
  void on_marker(std::string_view message);
  void on_receipt(std::string_view message);
  void keep_readers(const std::vector<std::string>& nodes);

 private:
  struct Waiting {
    Request request;
    EngineCompletion<Reply> done;
    TimePoint deadline;
  };

  bool may_send(const Request& request);
  void send(Request request, EngineCompletion<Reply> done);
  EngineCompletion<Reply> reserve_extra_bytes(const Request& request, EngineCompletion<Reply> done);
  void count_published(std::uint16_t slot, std::size_t bytes);
  void send_marker(std::uint16_t slot, std::uint64_t position, std::string_view suffix);
  void send_waiting();

  const ShardEnvironment& env_;
  const Names& names_;
  Router& router_;
  const PublishLease& lease_;
  const std::string& node_id_;
  PublishWindow window_;
  bool reading_ = true;

  std::deque<Waiting> waiting_;
  std::unordered_map<std::uint16_t, std::size_t> waiting_by_slot_;
  std::size_t waiting_bytes_ = 0;
  std::vector<Completion<Done>> drains_;
  Timer timer_{Waker::to<&PublishQueue::send_waiting>(*this)};
};

}  // namespace gyre::redis
