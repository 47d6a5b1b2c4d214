#include "server/engine/redis/broker.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "server/engine/event_codec.hpp"
#include "server/engine/redis/stream_scripts.hpp"
#include "server/engine/reports.hpp"
#include "server/engine/stream_rules.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kVersionDigits = 20;

std::string ttl_text(std::chrono::seconds ttl) { return std::to_string(std::max(ttl, 1s).count()); }

std::string_view flag(bool set) { return set ? "1" : ""; }

std::string version_text(std::uint64_t version, std::string_view epoch) {
  if (version == 0) return {};
  const std::string digits = std::to_string(version);
  return std::string(kVersionDigits - digits.size(), '0').append(digits).append(epoch);
}

proto::StreamPosition read_position(Value reply) {
  const std::string_view text = reply.text();
  const std::size_t space = text.find(' ');
  if (space == std::string_view::npos) return {};
  proto::StreamPosition position{.epoch = std::string{text.substr(0, space)}};
  std::from_chars(text.begin() + space + 1, text.end(), position.offset);
  return position;
}

// After the position, a script says why it has suppressed the publication, if it has.
proto::StreamPosition read_publish_reply(Value reply) {
  if (reply.text().ends_with(" idempotency")) count_suppressed(Suppression::repeated_key);
  if (reply.text().ends_with(" version")) count_suppressed(Suppression::old_version);
  return read_position(reply);
}

EngineResult<HistoryPage> read_page(Value reply, bool reverse, const Shard& shard) {
  HistoryPage page{.top = read_position(reply[0]),
                   .may_be_incomplete = shard.condition().has_missing_nodes};
  if (reply[3].integer() > 0) page.gave_up_at_bytes = reply[3].integer();
  proto::StreamPosition position{static_cast<std::uint64_t>(reply[1].integer()), page.top.epoch};
  const Value entries = reply[2];
  for (std::size_t i = 0; i < entries.size(); ++i, ++position.offset) {
    SharedPublication publication = decode_entry(entries[i].text(), position);
    if (!publication) return EngineError{"an entry of the history in Redis is damaged"};
    page.publications.push_back(std::move(publication));
  }
  if (reverse) std::ranges::reverse(page.publications);
  return page;
}

std::string result_key(const KeyGroup& keys, const PublishOptions& options) {
  return keys.key("result.") + options.idempotency_key;
}

Request storing(const Shard& shard, std::string_view channel, proto::Publication publication,
                const PublishOptions& options, std::int64_t now_ms) {
  const KeyGroup keys = shard.names().keys_of(channel);
  const std::string topic = shard.names().channel_topic(channel);
  const auto& [size, ttl, meta_ttl] = options.retention;
  const bool keyed = !options.idempotency_key.empty();
  const std::string version = version_text(publication.version, options.version_epoch);

  Arguments arguments{keyed ? "3" : "2", keys.key("top"), keys.key("history")};
  if (keyed) arguments.add(result_key(keys, options));
  arguments.add({topic, encode_entry(std::move(publication), options.delta, now_ms),
                 '-' + std::to_string(size), ttl_text(ttl),
                 ttl_text(std::max(meta_ttl_or_default(meta_ttl), ttl)), flag(options.delta),
                 version});
  if (keyed) arguments.add(ttl_text(options.idempotency_ttl));
  // A delta's base travels with it, and is taken to be about as large.
  const std::size_t feed_bytes = arguments.bytes().size() * (options.delta ? 2 : 1);
  return {keys.slot, &publish_script(), std::move(arguments), feed_bytes};
}

Request publishing(std::uint16_t slot, std::string_view topic, std::string_view event) {
  return {slot, nullptr, {"PUBLISH", topic, event}, topic.size() + event.size()};
}

Request passing_on(const Shard& shard, std::string_view channel, proto::Publication publication,
                   const PublishOptions& options, std::int64_t now_ms) {
  const KeyGroup keys = shard.names().keys_of(channel);
  const std::string topic = shard.names().channel_topic(channel);
  const std::string event = encode_event(std::move(publication), options.delta, now_ms);
  if (options.idempotency_key.empty()) return publishing(keys.slot, topic, event);
  return {keys.slot,
          &publish_once_script(),
          {"1", result_key(keys, options), topic, event, ttl_text(options.idempotency_ttl)},
          topic.size() + event.size()};
}

}  // namespace

void RedisBroker::start(BrokerListener& listener) {
  listener_ = &listener;
  for (const auto& shard : shards_) shard->carry_publications(node_id_);
}

void RedisBroker::subscribe(std::string_view channel, EngineCompletion<Done> done) {
  Shard& shard = shard_for(shards_, channel);
  shard.subscribe(shard.names().channel_topic(channel), std::move(done));
}

void RedisBroker::unsubscribe(std::string_view channel) {
  Shard& shard = shard_for(shards_, channel);
  shard.unsubscribe(shard.names().channel_topic(channel));
}

void RedisBroker::publish(std::string_view channel, proto::Publication publication,
                          const PublishOptions& options,
                          EngineCompletion<proto::StreamPosition> done) {
  Shard& shard = shard_for(shards_, channel);
  const auto make_request = options.retention.size > 0 ? storing : passing_on;
  shard.call(make_request(shard, channel, std::move(publication), options, clock_.unix_millis()),
             reading(read_publish_reply, std::move(done)));
}

void RedisBroker::publish_join_or_leave(ChannelEvent::Kind kind, std::string_view channel,
                                        const proto::ClientInfo& client) {
  Shard& shard = shard_for(shards_, channel);
  const Names& names = shard.names();
  shard.call(publishing(names.keys_of(channel).slot, names.channel_topic(channel),
                        encode_event(kind, client)),
             [name = std::string{channel}](const EngineResult<Reply>& reply) {
               if (!reply) log_lost_join_or_leave(name, reply.error());
             });
}

void RedisBroker::history(std::string_view channel, const HistoryQuery& query,
                          EngineCompletion<HistoryPage> done) {
  Shard& shard = shard_for(shards_, channel);
  const KeyGroup keys = shard.names().keys_of(channel);
  const auto& [limit, since, reverse, meta_ttl, compare_with, max_bytes] = query;
  const std::chrono::seconds empty_ttl = empty_stream_ttl(meta_ttl);
  const auto read = [this, &shard, name = std::string{channel}, backwards = reverse,
                     ttl = meta_ttl](Value reply) {
    EngineResult<HistoryPage> page = read_page(reply, backwards, shard);
    if (page && page->top.offset == 0) renew_later(name, ttl, Duration{empty_stream_ttl(ttl)} / 2);
    return page;
  };
  shard.call({keys.slot,
              &history_script(),
              {"2", keys.key("top"), keys.key("history"), ttl_text(meta_ttl_or_default(meta_ttl)),
               std::to_string(limit), flag(reverse), since ? std::to_string(since->offset) : "",
               since ? since->epoch : "", std::to_string(max_bytes), ttl_text(empty_ttl)}},
             reading(read, std::move(done)));
}

// Keeps an empty stream while the node is subscribed to its channel, by reading it again. Any other
// read puts that off, so the subscribers' own position checks usually make it needless.
void RedisBroker::renew_later(const std::string& channel, std::chrono::seconds meta_ttl,
                              Duration delay) {
  Shard& shard = shard_for(shards_, channel);
  shard.schedule(shard.names().channel_topic(channel), delay, [this, channel, meta_ttl] {
    history(channel, {.meta_ttl = meta_ttl},
            [this, channel, meta_ttl](const EngineResult<HistoryPage>& page) {
              if (!page) renew_later(channel, meta_ttl, Duration{empty_stream_ttl(meta_ttl)} / 16);
            });
  });
}

void RedisBroker::remove_history(std::string_view channel, EngineCompletion<Done> done) {
  Shard& shard = shard_for(shards_, channel);
  const KeyGroup keys = shard.names().keys_of(channel);
  shard.call({.slot = keys.slot, .arguments = {"DEL", keys.key("history")}},
             ignoring_reply(std::move(done)));
}

void RedisBroker::on_message(std::string_view channel, std::string_view payload) {
  std::optional<ChannelEvent> event = decode_event(std::string{channel}, payload);
  if (!event) {
    static log::Throttled line{"a message from Redis is not in a known format"};
    line.error({{"channel", channel}});
    metrics::redis_errors.at("malformed_message").add();
    return on_gap(channel, false);
  }
  Wakeups wakeups;
  listener_->on_event(std::move(*event), wakeups);
}

void RedisBroker::on_gap(std::string_view channel, bool ongoing) {
  Wakeups wakeups;
  listener_->on_event(
      {.kind = ChannelEvent::Kind::gap, .channel = std::string{channel}, .ongoing = ongoing},
      wakeups);
}

}  // namespace gyre::redis
