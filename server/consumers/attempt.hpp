#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "config/sections/consumers.hpp"
#include "server/api/publishing.hpp"
#include "server/consumers/decoder.hpp"
#include "server/consumers/message.hpp"
#include "server/metrics/instruments.hpp"

namespace gyre::consumers {

/// One attempt at a run of messages, for Consumer::run().
///
/// Publications go to the engine without waiting for each other, as steps of a PublishSequence, so
/// that none takes effect after an earlier message has failed. Where the engine cannot promise
/// that, and around any other method, the earlier messages are awaited first. The channels of one
/// broadcast never wait for each other.
///
/// Threads: the loop's. Ownership: borrows its arguments.
class Attempt {
 public:
  /// How many publications may wait for the engine at once.
  static constexpr std::size_t kMaxInFlight = 1024;

  Attempt(const config::Consumer& config, const ApiContext& node, Loop& loop, TimePoint deadline);

  Async<> run(std::span<Message> messages);

 private:
  /// A publication to one channel.
  struct Sent {
    Async<api::PublishResult> result;
    Message* message;
    std::size_t channel_index;
    std::string channel;
    bool is_broadcast;
    std::size_t bytes;
    metrics::Stopwatch since_start;
  };

  struct Failure {
    const Message* message;
    std::string_view method;
    std::string channel;
    api::ApiError error;
  };

  bool may_continue() const { return !failure_ && call_.loop.now() < deadline_; }
  Async<> run_publish(Message& message, const Publish& publish, bool is_last);
  Async<> run_command(Message& message, const Command& command);

  bool must_await_oldest(const Message& message, std::optional<std::size_t> pipeline) const;
  SequenceStep next_step(std::optional<std::size_t> pipeline, bool may_have_successor);
  Async<> await_oldest();
  void record(const Sent& sent, const api::PublishResult& result);

  void fail(Failure failure);
  void log_drop(Message& message, std::string_view reason, std::string_view channel = {}) const;
  void finish(Message& message) const;

  const config::Consumer& config_;
  const api::Call call_;
  const TimePoint deadline_;

  std::deque<Sent> in_flight_;
  std::size_t bytes_in_flight_ = 0;
  // The sequence that all of `in_flight_` is in, if there is one, with the current message's step.
  SequenceStep step_;
  std::size_t pipeline_ = 0;
  std::size_t sequence_length_ = 0;
  std::optional<Failure> failure_;  // That of the earliest message.
};

}  // namespace gyre::consumers
