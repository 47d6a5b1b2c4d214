#include "server/hub/channel_service.hpp"

#include <utility>

#include "server/hub/hub.hpp"
#include "server/hub/publish_trace.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre {
namespace {

using std::chrono::duration_cast;
using std::chrono::seconds;

EngineCompletion<Done> log_failure(log::Throttled& line, std::string_view channel) {
  return [&line, name = std::string{channel}](const EngineResult<Done>& result) {
    if (!result) line.error({{"channel", name}, {"error", result.error().message}});
  };
}

}  // namespace

bool ChannelService::must_wait(const Loop& loop, ChannelRef channel) const {
  if (!hub_.must_wait(loop, channel.name)) return false;
  if (channel.options.allow_wildcards && hub_.has_patterns()) return true;
  // A channel that was opened before a reload gave its namespace a medium continues without one.
  return !channel.options.has_medium_queue() || hub_.is_open_without_medium(channel.name);
}

Future<EngineResult<proto::StreamPosition>> ChannelService::publish(Loop& loop, ChannelRef channel,
                                                                    proto::Publication publication,
                                                                    PublishParams params) const {
  PublishOptions options{
      .delta = params.delta || channel.options.delta_publish,
      .idempotency_key = std::move(params.idempotency_key),
      .version_epoch = std::move(params.version_epoch),
      .idempotency_ttl = duration_cast<seconds>(channel.options.idempotent_result_ttl),
      .reaches_patterns = channel.options.allow_wildcards,
      .is_key_derived = params.is_key_derived,
      .step = std::move(params.step)};
  if (channel.options.has_history() && !params.skip_history) {
    options.retention = {.size = static_cast<std::size_t>(channel.options.history_size),
                         .ttl = duration_cast<seconds>(channel.options.history_ttl),
                         .meta_ttl = duration_cast<seconds>(channel.options.history_meta_ttl)};
  }

  if (DiscardTrace discard = trace_publish(tracer_, channel.name, publication)) {
    options.on_suppressed = [record = std::move(discard)](Suppression why) {
      record(why == Suppression::repeated_key ? "an earlier publish had the same idempotency_key"
                                              : "its version is not above the channel's");
    };
  }

  Future<EngineResult<proto::StreamPosition>> future{loop};
  metrics::sent_to_broker.at(metrics::BrokerMessage::publication).add();
  broker_.publish(channel.name, std::move(publication), options, future.completion());
  return future;
}

Future<EngineResult<HistoryPage>> ChannelService::history(Loop& loop, ChannelRef channel,
                                                          HistoryQuery query) const {
  query.meta_ttl = duration_cast<seconds>(channel.options.history_meta_ttl);
  Future<EngineResult<HistoryPage>> future{loop};
  metrics::count(metrics::Action::history);
  broker_.history(channel.name, query, future.completion());
  return future;
}

Future<EngineResult<Done>> ChannelService::remove_history(Loop& loop,
                                                          std::string_view channel) const {
  Future<EngineResult<Done>> future{loop};
  metrics::count(metrics::Action::history_remove);
  broker_.remove_history(channel, future.completion());
  return future;
}

Future<EngineResult<PresencePage>> ChannelService::presence(Loop& loop, std::string_view channel,
                                                            std::string_view cursor,
                                                            std::size_t limit) const {
  Future<EngineResult<PresencePage>> future{loop};
  if (cursor.empty()) metrics::count(metrics::Action::presence);
  presence_.list(channel, cursor, limit, future.completion());
  return future;
}

Future<EngineResult<PresenceStats>> ChannelService::presence_stats(Loop& loop,
                                                                   std::string_view channel) const {
  Future<EngineResult<PresenceStats>> future{loop};
  metrics::count(metrics::Action::presence_stats);
  presence_.stats(channel, future.completion());
  return future;
}

Future<EngineResult<Done>> ChannelService::add_presence(Loop& loop, std::string_view channel,
                                                        const proto::ClientInfo& client) const {
  Future<EngineResult<Done>> future{loop};
  metrics::count(metrics::Action::add_presence);
  presence_.add(channel, client, future.completion());
  return future;
}

void ChannelService::renew_presence(std::string_view channel,
                                    const proto::ClientInfo& client) const {
  static log::Throttled failed{"presence not renewed"};
  metrics::count(metrics::Action::add_presence);
  presence_.add(channel, client, log_failure(failed, channel));
}

void ChannelService::remove_presence(std::string_view channel, std::string_view client_id) const {
  static log::Throttled failed{"presence not removed"};
  metrics::count(metrics::Action::remove_presence);
  presence_.remove(channel, client_id, log_failure(failed, channel));
}

void ChannelService::publish_join(std::string_view channel, const proto::ClientInfo& client) const {
  metrics::sent_to_broker.at(metrics::BrokerMessage::join).add();
  broker_.publish_join_or_leave(ChannelEvent::Kind::join, channel, client);
}

void ChannelService::publish_leave(std::string_view channel,
                                   const proto::ClientInfo& client) const {
  metrics::sent_to_broker.at(metrics::BrokerMessage::leave).add();
  broker_.publish_join_or_leave(ChannelEvent::Kind::leave, channel, client);
}

}  // namespace gyre
