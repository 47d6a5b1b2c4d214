#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "proto/messages.hpp"
#include "server/client/client.hpp"

namespace gyre {

/// The wire protocol of one connection. It decodes input into commands, and decides when each may
/// run: in which order, how many at once, and how much of a loop's turn they may take. What the
/// commands do is in commands.hpp.
///
/// Threads: its loop's. Ownership: the transport's, which outlives it, as the writer does.
class Session {
 public:
  Session(const ClientContext& context, Loop& loop, Writer& writer, Transport& transport,
          TransportTraits traits, RequestIdentity request_identity = {});
  ~Session();

  Client& client() { return client_; }
  const Client& client() const { return client_; }

  /// When this becomes true again, the session calls Transport::resume_input().
  bool accepts_input() const { return !waiting_input_ && !is_saturated(); }
  /// Runs the commands in one message. Requires accepts_input(). `has_turn` says that the message
  /// has already waited in the queue for Work::input.
  void receive(std::string_view input, bool has_turn = false);
  /// The only input of a one-way transport.
  void connect(proto::ConnectRequest request);

  void on_writer_event(WriterEvent event);

 private:
  struct WaitingInput;

  bool is_saturated() const;
  bool may_overlap(const proto::Command& command) const;
  bool may_run_at_once(std::string_view input) const;
  std::string_view run_commands(std::string_view input, bool mailbox_is_read, bool has_turn);

  void set_waiting_input(std::string_view input);
  void on_progress();
  void queue_waiting_input(Work kind);
  void on_input_turn();
  void run_waiting_input(bool has_turn);

  void dispatch(proto::Command command);
  Async<> execute_within_shared_rate(proto::Command command);
  Async<> execute(proto::Command command);

  std::unique_ptr<WaitingInput> waiting_input_;
  std::uint32_t running_commands_ = 0;
  std::uint32_t overlapping_bytes_ = 0;   // Of the commands started since none was running.
  std::uint32_t last_unqueued_turn_ = 0;  // The last turn in which a command ran without queueing.
  bool runs_exclusive_command_ = false;   // No other command may start until it has ended.
  bool awaits_running_commands_ = false;  // The next command waits until all have ended.
  Client client_;  // Last, so that the coroutines that it owns are cancelled first.
};

}  // namespace gyre
