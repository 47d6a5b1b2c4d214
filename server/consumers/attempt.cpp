#include "server/consumers/attempt.hpp"

#include <utility>
#include <variant>

#include "server/consumers/metrics.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/runtime/random.hpp"

namespace gyre::consumers {
namespace {

/// The channel's index is a part of the key, since a broadcast may list one channel twice.
std::string derived_key(std::string_view consumer, const Message& message, std::size_t index) {
  std::string key = std::string{consumer}.append(":").append(message.identity);
  if (index > 0) key.append(":").append(std::to_string(index));
  return key;
}

}  // namespace

Attempt::Attempt(const config::Consumer& config, const ApiContext& node, Loop& loop,
                 TimePoint deadline)
    : config_{config},
      call_{node, loop, "unknown", metrics::ApiProtocol::consuming},
      deadline_{deadline} {}

Async<> Attempt::run(std::span<Message> messages) {
  for (Message& message : messages) {
    if (message.progress.is_finished) continue;
    co_await MaybeYield{call_.loop, Work::api};
    if (!may_continue()) break;
    auto decoding = decode(call_, message, config_.publication_data_mode());
    const Request request = co_await decoding;
    if (const auto* publish = std::get_if<Publish>(&request)) {
      co_await run_publish(message, *publish, &message == &messages.back());
    } else if (const auto* command = std::get_if<Command>(&request)) {
      co_await run_command(message, *command);
    } else {
      log_drop(message, std::get<Defect>(request).reason);
      finish(message);
    }
  }
  while (!in_flight_.empty()) co_await await_oldest();
  if (!failure_) co_return Done{};

  static log::Throttled line{"consumer message failed, and will be tried again"};
  line.error({{"consumer", config_.name},
              {"position", failure_->message->position},
              {"method", failure_->method},
              {"channel", api::abridged(failure_->channel)},
              {"error", describe(failure_->error)}});
  failed_attempts.at(config_.name).add();
  metrics::api_errors.at(failure_->method, failure_->error.code, call_.protocol).add();
  co_return Done{};
}

Async<> Attempt::run_publish(Message& message, const Publish& publish, bool is_last) {
  const metrics::Stopwatch since_start;
  const ApiContext& node = call_.node;
  api::Call call = call_;
  call.method = publish.method();
  Progress& progress = message.progress;
  if (progress.finished_channels.empty()) {
    progress.unfinished_channels = publish.channels.size();
    progress.finished_channels.resize(publish.channels.size());
  }
  step_.predecessors = sequence_length_;
  api::DataChecks checks;

  for (std::size_t index = 0; index < publish.channels.size(); ++index) {
    if (progress.finished_channels[index]) continue;
    const std::string& channel = publish.channels[index];
    const auto find_pipeline = [&]() -> std::optional<std::size_t> {
      const config::ChannelOptions* options = node.rules().find(channel);
      // A publication to an unknown namespace is refused before it reaches the engine.
      if (options == nullptr) return pipeline_;
      return node.channels.pipeline_of({channel, *options}, publish.params);
    };
    if (index > 0) co_await MaybeYield{call.loop, Work::api};
    if (node.hub.must_wait(call.loop, channel)) co_await node.hub.room(call.loop, channel);
    while (must_await_oldest(message, find_pipeline())) co_await await_oldest();
    if (!may_continue()) break;

    PublishParams params = publish.params;
    params.step = next_step(find_pipeline(), !is_last);
    if (params.idempotency_key.empty() && !message.identity.empty()) {
      params.idempotency_key = derived_key(config_.name, message, index);
      params.is_key_derived = true;
    }
    const std::size_t bytes = publish.publication.payload_bytes() + channel.size() +
                              params.idempotency_key.size() + params.version_epoch.size();
    Sent sent{api::publish_one(call, channel, publish.publication, std::move(params),
                               publish.is_broadcast ? &checks : nullptr, api::Room::awaited),
              &message,
              index,
              channel,
              publish.is_broadcast,
              bytes,
              since_start};
    if (sent.result.running()) {
      ++sequence_length_;
      bytes_in_flight_ += bytes;
      in_flight_.push_back(std::move(sent));
    } else {
      const api::PublishResult result = co_await sent.result;
      if (result) ++sequence_length_;
      record(sent, result);
    }
  }
  co_return Done{};
}

Async<> Attempt::run_command(Message& message, const Command& command) {
  while (!in_flight_.empty()) co_await await_oldest();
  if (!may_continue()) co_return Done{};
  auto calling = api::call_method(call_, command.method, command.parameters);
  const api::JsonResult result = co_await calling;
  if (!result && result.error().temporary) {
    fail({&message, command.method->name, "", result.error()});
    co_return Done{};
  }
  if (!result)
    log_drop(message, std::string{command.method->name} + ": " + describe(result.error()));
  finish(message);
  co_return Done{};
}

bool Attempt::must_await_oldest(const Message& message, std::optional<std::size_t> pipeline) const {
  if (in_flight_.empty()) return false;
  const Sent& oldest = in_flight_.front();
  if (!oldest.result.running() || in_flight_.size() >= kMaxInFlight ||
      bytes_in_flight_ >= api::kPublishBytesInFlight) {
    return true;
  }
  const bool continues_sequence = step_.sequence && pipeline == pipeline_;
  return !continues_sequence && oldest.message != &message;
}

SequenceStep Attempt::next_step(std::optional<std::size_t> pipeline, bool may_have_successor) {
  if (step_.sequence && pipeline == pipeline_ && !in_flight_.empty()) return step_;
  step_ = {};
  sequence_length_ = 0;
  // What is in flight here is of the same broadcast, and in another pipeline.
  if (pipeline && may_have_successor && in_flight_.empty()) {
    pipeline_ = *pipeline;
    step_.sequence = std::make_shared<PublishSequence>(random_letters(16));
  }
  return step_;
}

Async<> Attempt::await_oldest() {
  Sent& oldest = in_flight_.front();
  const api::PublishResult result = co_await oldest.result;
  record(oldest, result);
  bytes_in_flight_ -= oldest.bytes;
  in_flight_.pop_front();
  co_return Done{};
}

void Attempt::record(const Sent& sent, const api::PublishResult& result) {
  Message& message = *sent.message;
  if (!result) {
    const std::string_view method = sent.is_broadcast ? "broadcast_publish" : "publish";
    if (result.error().temporary) return fail({&message, method, sent.channel, result.error()});
    metrics::api_errors.at(method, result.error().code, call_.protocol).add();
    log_drop(message, describe(result.error()), sent.channel);
  }
  message.progress.finished_channels[sent.channel_index] = true;
  if (--message.progress.unfinished_channels > 0) return;
  sent.since_start.record(metrics::api_time, sent.is_broadcast ? "broadcast" : "publish",
                          call_.protocol);
  finish(message);
}

void Attempt::fail(Failure failure) {
  if (!failure_ || failure.message < failure_->message) failure_ = std::move(failure);
}

void Attempt::log_drop(Message& message, std::string_view reason, std::string_view channel) const {
  static log::Throttled line{"consumer message dropped"};
  line.write(log::Level::error, reason,
             {{"consumer", config_.name},
              {"position", message.position},
              {"channel", api::abridged(channel)},
              {"reason", reason}});
  if (!std::exchange(message.progress.is_dropped, true)) dropped_messages.at(config_.name).add();
}

void Attempt::finish(Message& message) const {
  message.progress.is_finished = true;
  processed_messages.at(config_.name).add();
}

}  // namespace gyre::consumers
