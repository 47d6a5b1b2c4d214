#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <string_view>

#include "proto/messages.hpp"
#include "server/runtime/clock.hpp"
#include "writer/writer.hpp"

namespace gyre {

class Client;

using CommandId = std::uint32_t;

/// Queues the messages that are for one client alone, and notices when it stops reading them. The
/// events of its channels do not pass through here: the hub gives those to the writer directly.
///
/// A message that the client's dialect cannot carry closes it with 3506 (inappropriate protocol).
///
/// Threads: the client's loop. Ownership: the client's.
class Outbox {
 public:
  Outbox(Client& client, Writer& writer) : client_{client}, writer_{writer} {}

  Writer& writer() const { return writer_; }

  void reply(CommandId id, decltype(proto::Reply::body) body);
  void push(std::string_view channel, decltype(proto::Push::body) body);
  void send(Packet packet);

  /// Keeps a reply back until the publications now in the loop's mailbox have been delivered.
  void hold_reply(Packet packet);
  bool has_held_replies() const { return !held_replies_.empty(); }
  void release_held_replies();

  /// Whether the client is so far behind on its replies that its commands have to wait.
  bool is_backed_up() const { return is_backed_up_; }
  /// Ends that state if the socket has taken everything.
  void check_drained();
  /// Starts counting replies afresh if the socket has room.
  void on_input() {
    if (!writer_.blocked()) reply_bytes_ = 0;
  }

  /// Notes that a recovered publication of over 1 MiB is being sent.
  void note_large_recovery();
  /// After the close: whether that was lately, and the client had not finished reading.
  bool left_large_recovery_unread() const;

 private:
  void count_reply(std::size_t bytes);

  Client& client_;
  Writer& writer_;
  std::forward_list<Packet> held_replies_;  // The newest first.
  TimePoint large_recovery_at_ = TimePoint::min();
  std::uint32_t reply_bytes_ = 0;  // Queued since the socket was last seen to have room.
  bool is_backed_up_ = false;
};

}  // namespace gyre
