#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "server/engine/broker_diagnostics.hpp"
#include "server/engine/call_group.hpp"
#include "server/engine/event_codec.hpp"
#include "server/engine/redis/parts.hpp"
#include "server/engine/redis/pattern_copies.hpp"
#include "server/engine/redis/stream_format.hpp"
#include "server/engine/stream_rules.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre::redis {
namespace {

// A full Redis accepts or refuses a script by its first write, so an unconditional DEL would let
// new streams in.
constexpr std::string_view kOpenStream = R"lua(
local top_key, history_key = KEYS[1], KEYS[2]
local epoch, last_origin, top, version =
  string.match(redis.call('GET', top_key) or '', '^(%S+) (%S+) (%d+) (.*)$')

if not epoch then
  if redis.call('LLEN', history_key) > 0 then redis.call('DEL', history_key) end
  top, version = '0', ''
else
  origin = origin_after(last_origin)
end
local renewed = last_origin ~= origin
if renewed then epoch = string.sub(redis.sha1hex(origin .. ARGV[#ARGV] .. top_key), 1, 12) end

local function save(ttl)
  redis.call('SET', top_key, epoch .. ' ' .. origin .. ' ' .. top .. ' ' .. version, 'EX', ttl)
end
)lua";

// Stores a publication and publishes it. Returns a position: "<epoch> <offset>". For the reply
// of a script that has reached patterns, see Request::max_extra_bytes.
//
// A delta's base is left out if the message would then exceed Router::kMaxRequestBytes.
constexpr std::string_view kPublish = R"lua(
local result_key = KEYS[3]
local topic, entry, negated_size, ttl, meta_ttl, delta, new_version, result_ttl = unpack(ARGV)
local publish_to_patterns = find_patterns(unpack(ARGV, 9, argument_count))

local first_result = result_key and redis.call('GET', result_key)
if first_result or supersedes(version, new_version) then
  if renewed and top ~= '0' then save(meta_ttl) end
  return first_result and first_result .. ' idempotency' or epoch .. ' ' .. top .. ' version'
end

local previous = '0 '
if delta ~= '' then
  local newest = redis.call('LINDEX', history_key, '-1') or ''
  if #newest + #entry <= 24 * 2^20 then previous = #newest .. ' ' .. newest end
end
if redis.call('RPUSH', history_key, entry) > -negated_size then
  redis.call('LTRIM', history_key, negated_size, '-1')
end
redis.call('EXPIRE', history_key, ttl)
top = string.format('%d', top + 1)
if new_version ~= '' then version = new_version end
save(meta_ttl)

local position = epoch .. ' ' .. top
local event = '1S' .. position .. ' ' .. previous .. entry
redis.call('PUBLISH', topic, event)
if result_key then redis.call('SET', result_key, position, 'EX', result_ttl) end
if not publish_to_patterns then return position end
return {position, publish_to_patterns('1S' .. position .. ' 0 ' .. entry, #event)}
)lua";

// Publishes a publication that is not stored, but has an idempotency key or reaches patterns. The
// key is declared even if it is not used, so that only the slot's master runs the script.
constexpr std::string_view kPublishUnstored = R"lua(
local result_key = KEYS[1]
local topic, event, result_ttl = unpack(ARGV)
local publish_to_patterns = find_patterns(unpack(ARGV, 4, argument_count))

if result_ttl ~= '' then
  local first_result = redis.call('GET', result_key)
  if first_result then return first_result .. ' idempotency' end
  redis.call('SET', result_key, '', 'EX', result_ttl)
end
redis.call('PUBLISH', topic, event)
return publish_to_patterns and {'', publish_to_patterns(event, #event)} or ''
)lua";

// Runs one of the two scripts above as a step of a PublishSequence. The sequence's key comes last
// and counts the publications that have succeeded. The first argument is how many must have.
std::string as_sequence_step(std::string_view body) {
  return std::string{R"lua(
local sequence_key, predecessors = KEYS[#KEYS], tonumber(ARGV[1])
local KEYS, ARGV = {unpack(KEYS, 1, #KEYS - 1)}, {unpack(ARGV, 2)}
argument_count = argument_count - 1
local succeeded = tonumber(redis.call('GET', sequence_key) or '0')
if succeeded < predecessors then return redis.error_reply(')lua"}
      .append(kEarlierStepFailed)
      .append("') end\nlocal function publish()\n")
      .append(body)
      .append(R"lua(
end
local result = publish()
redis.call('SET', sequence_key, string.format('%d', succeeded + 1), 'EX', '60')
return result
)lua");
}

// Returns the top position and, if any entries match, the first one's offset and the entries. If it
// gives up at `max_bytes`, there are no entries, and the number of bytes read follows.
//
// Entries store no offsets; the last entry has the top offset. They are read a few at a time, so
// that Redis never copies much more than `max_bytes`.
//
// An empty stream's position is not continued once its key has gone. A later stream may have been
// published to and then evicted or deleted, and Redis keeps no trace of that.
constexpr std::string_view kHistory = R"lua(
local meta_ttl, limit, reverse, since, since_epoch =
  ARGV[1], tonumber(ARGV[2]), ARGV[3] ~= '', tonumber(ARGV[4]), ARGV[5]
local max_bytes, empty_ttl = tonumber(ARGV[6]), ARGV[7]

local ttl = top == '0' and empty_ttl or meta_ttl
if renewed then save(ttl) else redis.call('EXPIRE', top_key, ttl) end
local position = epoch .. ' ' .. top
if limit == 0 or (since_epoch ~= '' and since_epoch ~= epoch) then return {position} end

local last = tonumber(top)
local oldest = last - redis.call('LLEN', history_key) + 1
local first = oldest
if since and reverse then
  if since - 1 > last then return {position} end
  last = since - 1
elseif since then
  first = math.max(first, since + 1)
end
if limit > 0 and reverse then
  first = math.max(first, last - limit + 1)
elseif limit > 0 then
  last = math.min(last, first + limit - 1)
end
if first > last then return {position} end

local entries, bytes = {}, 0
local step = max_bytes > 0 and 16 or last - first + 1
for from = first, last, step do
  local to = math.min(from + step - 1, last)
  for _, entry in ipairs(redis.call('LRANGE', history_key, from - oldest, to - oldest)) do
    entries[#entries + 1] = entry
    bytes = bytes + #entry
  end
  if max_bytes > 0 and bytes > max_bytes then return {position, 0, {}, bytes} end
end
return {position, first, entries}
)lua";

std::string_view flag(bool set) { return set ? "1" : ""; }

proto::StreamPosition read_position(Value reply) { return parse_position(reply.text()); }

// If the script suppressed the publication, the reason follows the position.
proto::StreamPosition read_publish_reply(const SuppressionListener& listener, Value reply) {
  using enum Suppression;
  if (reply.size() > 0) return read_position(reply[0]);
  if (reply.text().ends_with(" idempotency")) report_suppressed(repeated_key, listener);
  if (reply.text().ends_with(" version")) report_suppressed(old_version, listener);
  return read_position(reply);
}

EngineResult<HistoryPage> read_page(Value reply, bool reverse, const Shard& shard) {
  HistoryPage page{.top = read_position(reply[0]),
                   .may_be_incomplete = shard.health().has_missing_nodes};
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

// `sequence_key` is empty for a publication that is in no sequence.
void add_sequence_step(Arguments& arguments, std::string_view sequence_key,
                       const SequenceStep& step) {
  if (!sequence_key.empty()) arguments.add({sequence_key, std::to_string(step.predecessors)});
}

Request stored_publish_request(const Shard& shard, std::string_view channel,
                               std::string_view sequence_key, proto::Publication publication,
                               const PublishOptions& options, std::int64_t now_ms) {
  const KeyGroup keys = shard.names().keys_of(channel);
  const std::string topic = shard.names().channel_topic(channel);
  const auto& [size, ttl, meta_ttl] = options.retention;
  const bool keyed = !options.idempotency_key.empty();
  const std::string version = version_text(publication.version, options.version_epoch);
  const bool is_step = !sequence_key.empty();

  Arguments arguments{std::to_string(2 + (keyed ? 1 : 0) + (is_step ? 1 : 0)), keys.key("top"),
                      keys.key("history")};
  if (keyed) arguments.add(result_key(keys, options));
  add_sequence_step(arguments, sequence_key, options.step);
  arguments.add({topic, encode_entry(std::move(publication), options.delta, now_ms),
                 '-' + std::to_string(size), ttl_text(ttl),
                 ttl_text(std::max(meta_ttl_or_default(meta_ttl), ttl)), flag(options.delta),
                 version});
  if (keyed || options.reaches_patterns) arguments.add(ttl_text(options.idempotency_ttl));
  // A delta's base travels with it, and is assumed to be about as large.
  const std::size_t pubsub_bytes = arguments.bytes().size() * (options.delta ? 2 : 1);
  static const std::string helpers =
      std::string{kFindPatterns}.append(kOriginAfter).append(kSupersedes);
  static const Script script{helpers, std::string{kOpenStream}.append(kPublish)};
  static const Script step{helpers, as_sequence_step(std::string{kOpenStream}.append(kPublish))};
  return {keys.slot, is_step ? &step : &script, std::move(arguments), pubsub_bytes};
}

Request publish_request(std::uint16_t slot, std::string_view topic, std::string_view event) {
  return {slot, nullptr, {"PUBLISH", topic, event}, topic.size() + event.size()};
}

Request unstored_publish_request(const Shard& shard, std::string_view channel,
                                 std::string_view sequence_key, proto::Publication publication,
                                 const PublishOptions& options, std::int64_t now_ms) {
  const KeyGroup keys = shard.names().keys_of(channel);
  const std::string topic = shard.names().channel_topic(channel);
  const std::string event = encode_event(std::move(publication), options.delta, now_ms);
  const bool keyed = !options.idempotency_key.empty();
  const bool is_step = !sequence_key.empty();
  if (!keyed && !is_step && !options.reaches_patterns) {
    return publish_request(keys.slot, topic, event);
  }

  Arguments arguments{is_step ? "2" : "1", result_key(keys, options)};
  add_sequence_step(arguments, sequence_key, options.step);
  arguments.add({topic, event, keyed ? ttl_text(options.idempotency_ttl) : ""});
  static const Script script{kFindPatterns, kPublishUnstored};
  static const Script step{kFindPatterns, as_sequence_step(kPublishUnstored)};
  return {keys.slot, is_step ? &step : &script, std::move(arguments), topic.size() + event.size()};
}

void log_malformed_message(std::string_view channel) {
  static log::Throttled line{"a message from Redis is not in a known format"};
  line.error({{"channel", channel}});
  metrics::redis_errors.at("malformed_message").add();
}

class RedisBroker final : public Broker, private ChannelListener {
 public:
  RedisBroker(const Shards& shards, const Clock& clock, const std::string& node_id)
      : shards_{shards}, clock_{clock}, node_id_{node_id} {}

  void start(BrokerListener& listener) override {
    listener_ = &listener;
    for (const auto& shard : shards_) shard->carry_publications(node_id_, *this);
  }

  void subscribe(std::string_view channel, EngineCompletion<Done> done) override {
    Shard& shard = shard_for(shards_, channel);
    shard.subscribe(shard.names().channel_topic(channel), std::move(done));
  }

  void unsubscribe(std::string_view channel) override {
    Shard& shard = shard_for(shards_, channel);
    shard.unsubscribe(shard.names().channel_topic(channel));
  }

  // A pattern's channels are spread over all the shards.
  void subscribe_pattern(std::string_view pattern, EngineCompletion<Done> done) override {
    const EngineCompletion<Done> each = join_completions(shards_.size(), std::move(done));
    for (const auto& shard : shards_) shard->subscribe_pattern(std::string{pattern}, each);
  }

  void unsubscribe_pattern(std::string_view pattern) override {
    for (const auto& shard : shards_) shard->unsubscribe_pattern(std::string{pattern});
  }

  void publish(std::string_view channel, proto::Publication publication,
               const PublishOptions& options,
               EngineCompletion<proto::StreamPosition> done) override {
    Shard& shard = shard_for(shards_, channel);
    const auto make_request =
        options.retention.size > 0 ? stored_publish_request : unstored_publish_request;
    Request request = make_request(shard, channel, sequence_key(shard, channel, options.step),
                                   std::move(publication), options, clock_.unix_millis());
    if (options.reaches_patterns) add_pattern_arguments(request, shard.names(), channel);
    const auto read = [listener = options.on_suppressed](Value reply) {
      return read_publish_reply(listener, reply);
    };
    if (options.step.sequence) done = watch_for_slots(std::move(done));
    shard.call(std::move(request), map_reply(read, std::move(done)));
  }

  // One script uses the sequence's key and the channel's, so they must be in the same place.
  std::optional<std::size_t> pipeline_of(std::string_view channel,
                                         bool /*is_stored*/) const override {
    const std::size_t index = shard_of(channel, shards_.size());
    return has_slots(*shards_[index]) ? std::hash<std::string_view>{}(channel) : index;
  }

  void publish_join_or_leave(ChannelEvent::Kind kind, std::string_view channel,
                             const proto::ClientInfo& client) override {
    Shard& shard = shard_for(shards_, channel);
    const Names& names = shard.names();
    shard.call(publish_request(names.keys_of(channel).slot, names.channel_topic(channel),
                               encode_event(kind, client)),
               [name = std::string{channel}](const EngineResult<Reply>& reply) {
                 if (!reply) log_lost_join_or_leave(name, reply.error());
               });
  }

  void history(std::string_view channel, const HistoryQuery& query,
               EngineCompletion<HistoryPage> done) override {
    Shard& shard = shard_for(shards_, channel);
    const KeyGroup keys = shard.names().keys_of(channel);
    const auto& [limit, since, reverse, meta_ttl, compare_with, max_bytes] = query;
    const std::chrono::seconds empty_ttl = empty_stream_ttl(meta_ttl);
    const auto read = [this, &shard, name = std::string{channel}, backwards = reverse,
                       ttl = meta_ttl](Value reply) {
      EngineResult<HistoryPage> page = read_page(reply, backwards, shard);
      if (page && page->top.offset == 0)
        renew_later(name, ttl, Duration{empty_stream_ttl(ttl)} / 2);
      return page;
    };
    static const Script script{std::string{kOriginAfter}.append(kOpenStream), kHistory};
    shard.call({keys.slot,
                &script,
                {"2", keys.key("top"), keys.key("history"), ttl_text(meta_ttl_or_default(meta_ttl)),
                 std::to_string(limit), flag(reverse), since ? std::to_string(since->offset) : "",
                 since ? since->epoch : "", std::to_string(max_bytes), ttl_text(empty_ttl)}},
               map_reply(read, std::move(done)));
  }

  void remove_history(std::string_view channel, EngineCompletion<Done> done) override {
    Shard& shard = shard_for(shards_, channel);
    const KeyGroup keys = shard.names().keys_of(channel);
    shard.call({.slot = keys.slot, .arguments = {"DEL", keys.key("history")}},
               ignoring_reply(std::move(done)));
  }

 private:
  bool has_slots(const Shard& shard) const {
    return shard.names().has_cluster_topics() || has_hidden_slots_;
  }

  std::string sequence_key(const Shard& shard, std::string_view channel,
                           const SequenceStep& step) const {
    if (!step.sequence) return {};
    const std::string& id = step.sequence->id;
    return shard.names().keys_of(has_slots(shard) ? channel : id).key("sequence.") + id;
  }

  // A managed service may have slots behind one address, and reveal them only by this error.
  EngineCompletion<proto::StreamPosition> watch_for_slots(
      EngineCompletion<proto::StreamPosition> done) {
    return [this, done = std::move(done)](EngineResult<proto::StreamPosition> result) {
      if (!result && result.error().message.find("CROSSSLOT") != std::string::npos) {
        has_hidden_slots_ = true;
      }
      done(std::move(result));
    };
  }

  // Keeps an empty stream alive while the node is subscribed to its channel, by reading it again.
  // Every other read postpones this, so the subscribers' position checks usually make it
  // unnecessary.
  void renew_later(const std::string& channel, std::chrono::seconds meta_ttl, Duration delay) {
    Shard& shard = shard_for(shards_, channel);
    shard.schedule(shard.names().channel_topic(channel), delay, [this, channel, meta_ttl] {
      history(channel, {.meta_ttl = meta_ttl},
              [this, channel, meta_ttl](const EngineResult<HistoryPage>& page) {
                if (!page)
                  renew_later(channel, meta_ttl, Duration{empty_stream_ttl(meta_ttl)} / 16);
              });
    });
  }

  void on_message(std::string_view channel, std::string_view payload) override {
    if (auto event = decode_event(std::string{channel}, payload)) return report(std::move(*event));
    log_malformed_message(channel);
    on_gap(channel, false);
  }

  void on_pattern_message(std::string_view pattern, std::string_view payload) override {
    if (auto event = decode_pattern_copy(pattern, payload)) return report(std::move(*event));
    log_malformed_message(pattern);
    on_pattern_gap(pattern, false);
  }

  void on_gap(std::string_view channel, bool ongoing) override {
    report({.kind = ChannelEvent::Kind::gap, .channel = std::string{channel}, .ongoing = ongoing});
  }

  void on_pattern_gap(std::string_view pattern, bool ongoing) override {
    report({.kind = ChannelEvent::Kind::gap, .ongoing = ongoing, .pattern = std::string{pattern}});
  }

  void report(ChannelEvent&& event) {
    Wakeups wakeups;
    listener_->on_event(std::move(event), wakeups);
  }

  const Shards& shards_;
  const Clock& clock_;
  const std::string& node_id_;
  BrokerListener* listener_ = nullptr;
  std::atomic<bool> has_hidden_slots_ = false;
};

}  // namespace

std::unique_ptr<Broker> make_broker(const Shards& shards, const Clock& clock,
                                    const std::string& node_id) {
  return std::make_unique<RedisBroker>(shards, clock, node_id);
}

}  // namespace gyre::redis
