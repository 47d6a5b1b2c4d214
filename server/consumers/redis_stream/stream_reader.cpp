#include "server/consumers/redis_stream/stream_reader.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "server/runtime/log.hpp"
#include "util/strings.hpp"

namespace gyre::consumers {
namespace {

using namespace std::chrono_literals;

constexpr Duration kReadRetryDelay = 200ms;
constexpr Duration kTakeoverInterval = 1s;
constexpr Duration kMaintenanceInterval = 1s;

constexpr std::string_view kFirstId = "0-0";
// Where Redis does not tell the lag, up to this many unread entries are fetched and counted.
constexpr std::string_view kMaxCountedEntries = "100";

std::string in_milliseconds(Duration duration) {
  return std::to_string(std::chrono::ceil<std::chrono::milliseconds>(duration).count());
}

// Looks up a name in a reply that is a list of names and values.
redis::Value value_of(const redis::Value& pairs, std::string_view name) {
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    if (pairs[i].text() == name) return pairs[i + 1];
  }
  return redis::Value{};
}

// An id is two numbers with a hyphen between them.
std::pair<std::uint64_t, std::uint64_t> parse_id(std::string_view id) {
  const std::size_t hyphen = id.find('-');
  return {parse_integer<std::uint64_t>(id.substr(0, hyphen)).value_or(0),
          parse_integer<std::uint64_t>(id.substr(hyphen + 1)).value_or(0)};
}

bool says_no_such_key(const redis::Reply& reply) {
  return reply.is_error() && reply.text().starts_with("ERR no such key");
}

EngineResult<Done> outcome_of(EngineResult<redis::Reply> reply) {
  reply = redis::fail_on_error_reply(std::move(reply));
  if (!reply) return reply.error();
  return Done{};
}

}  // namespace

StreamReader::StreamReader(Consumer& consumer, const redis::ShardEnvironment& env,
                           redis::Topology& topology, std::string key, Waker on_change)
    : consumer_{consumer},
      config_{consumer.config().redis_stream},
      key_{std::move(key)},
      batch_size_{std::to_string(config_.num_workers)},
      on_change_{on_change},
      connection_{env, topology, key_} {}

// It asks before it creates, because a Redis that is out of memory refuses any XGROUP CREATE.
Async<EngineResult<Done>> StreamReader::open() {
  auto group = co_await describe_group();
  if (group && !*group) {
    auto creating = create_group("$");
    const EngineResult<Done> created = co_await creating;
    if (!created) co_return created;
    group = co_await describe_group();
  }
  if (!group) co_return group.error();
  last_id_ = *group ? (*group)->last_delivered_id : kFirstId;
  co_return Done{};
}

void StreamReader::start() {
  consuming_ = consume();
  maintaining_ = maintain();
}

Async<> StreamReader::stop() {
  stopping_ = true;
  retry_alarm_.wake();
  co_await consuming_;
  maintaining_ = {};
  // After a failure Redis is probably still down, and each command could take its whole timeout.
  if (!error_) co_await leave();
  co_return Done{};
}

Async<> StreamReader::consume() {
  Loop& loop = consumer_.loop();
  while (!stopping_) {
    EngineResult<Done> result = co_await acknowledge();
    if (result && !stopping_) {
      const Reply reply = co_await read();
      const bool has_lost_group = reply && redis::error_code(*reply) == "NOGROUP";
      result = outcome_of(reply);
      if (has_lost_group) result = co_await restore_group();
    }
    set_result(result);
    if (result) {
      co_await run_batch();
    } else if (!stopping_) {
      co_await retry_alarm_.sleep_until(loop.now() + kReadRetryDelay);
    }
  }
  co_return Done{};
}

// Adds entries to the batch: first those pending under this node's name, and then new ones.
Async<StreamReader::Reply> StreamReader::read() {
  const bool reads_pending = may_have_pending_;
  if (!reads_pending && consumer_.loop().now() >= next_takeover_) co_return co_await take_over();

  redis::Arguments command{"XREADGROUP", "GROUP", config_.consumer_group, consumer_.node_id()};
  command.add({"COUNT", batch_size_, "BLOCK", in_milliseconds(kBlockTime)});
  command.add({"STREAMS", key_, reads_pending ? kFirstId : ">"});
  auto reading = connection_.call(std::move(command));
  const Reply reply = co_await reading;
  if (!reply) may_have_pending_ = true;  // Redis may have answered, and the answer been lost.
  if (!reply || reply->is_error()) co_return reply;

  const redis::Value entries = (*reply)[0][1];
  for (std::size_t i = 0; i < entries.size(); ++i)
    add_to_batch(entries[i][0].text(), entries[i][1]);
  if (batch_.empty()) {
    may_have_pending_ = false;
  } else if (!reads_pending) {
    last_id_ = batch_ids_.back();
    last_identity_ = batch_.back().identity;
  }
  co_return reply;
}

// It claims only ids, and leaves the entries to read(). Otherwise Redis 6 would answer for a
// deleted entry without its id, so that it could never be acknowledged.
Async<StreamReader::Reply> StreamReader::take_over() {
  auto claiming = connection_.call({"XAUTOCLAIM", key_, config_.consumer_group, consumer_.node_id(),
                                    in_milliseconds(config_.visibility_timeout), takeover_cursor_,
                                    "COUNT", batch_size_, "JUSTID"});
  const Reply reply = co_await claiming;
  may_have_pending_ = !reply || (*reply)[1].size() > 0;
  if (!reply || reply->is_error()) co_return reply;

  takeover_cursor_ = (*reply)[0].text();
  if (takeover_cursor_ == kFirstId) next_takeover_ = consumer_.loop().now() + kTakeoverInterval;
  const redis::Value deleted = (*reply)[2];
  for (std::size_t i = 0; i < deleted.size(); ++i) add_to_batch(deleted[i].text(), redis::Value{});
  co_return reply;
}

Async<> StreamReader::run_batch() {
  Loop& loop = consumer_.loop();
  for (std::size_t failures = 0; !batch_.empty();) {
    const std::size_t finished = co_await consumer_.run(batch_);
    const auto count = static_cast<std::ptrdiff_t>(finished);
    std::move(batch_ids_.begin(), batch_ids_.begin() + count,
              std::back_inserter(unacknowledged_ids_));
    batch_ids_.erase(batch_ids_.begin(), batch_ids_.begin() + count);
    batch_.erase(batch_.begin(), batch_.begin() + count);
    if (!unacknowledged_ids_.empty()) {
      const EngineResult<Done> acknowledged = co_await acknowledge();
      set_result(acknowledged);
    }

    failures = finished > 0 ? 1 : failures + 1;
    if (!batch_.empty() && !stopping_) {
      co_await retry_alarm_.sleep_until(loop.now() + backoff(failures));
    }
    if (stopping_) break;
  }
  co_return Done{};
}

Async<EngineResult<Done>> StreamReader::acknowledge() {
  if (unacknowledged_ids_.empty()) co_return Done{};
  redis::Arguments command{"XACK", key_, config_.consumer_group};
  for (const std::string& id : unacknowledged_ids_) command.add(id);
  auto acknowledging = connection_.call(std::move(command));
  const Reply reply = co_await acknowledging;
  const EngineResult<Done> result = outcome_of(reply);
  if (result) unacknowledged_ids_.clear();
  co_return result;
}

void StreamReader::set_result(const EngineResult<Done>& result) {
  if (result && !error_) return;
  if (!result) consumer_.count_error();
  error_ = result ? std::nullopt : std::optional{result.error().message};
  on_change_();
}

void StreamReader::add_to_batch(std::string_view id, redis::Value fields) {
  batch_.push_back(message_of(id, fields));
  batch_ids_.emplace_back(id);
}

Message StreamReader::message_of(std::string_view id, redis::Value fields) const {
  std::map<std::string_view, std::string_view> values;
  for (std::size_t i = 0; i < fields.size(); i += 2)
    values[fields[i].text()] = fields[i + 1].text();

  Message message;
  message.position = ("stream " + key_ + ", id ").append(id);
  if (const auto body = values.extract(config_.payload_value)) {
    message.body = body.mapped();
  } else if (fields.is_nil()) {
    message.defect = "the entry was deleted or trimmed while it was pending";
  } else {
    message.defect = "the entry has no field named " + config_.payload_value;
  }
  if (config_.publication_data_mode.enabled) {
    for (const auto& [name, value] : values) message.headers.emplace_back(name, value);
  } else if (const auto method = values.extract(config_.method_value)) {
    message.method = method.mapped();
  }
  // An id that Redis chooses has the time in it. The content tells apart those of a producer that
  // numbers its entries itself, and starts again in a new stream.
  message.identity = identity_of({key_, id, message.method, message.body});
  return message;
}

Async<EngineResult<std::optional<StreamReader::GroupInfo>>> StreamReader::describe_group() {
  auto asking = connection_.call({"XINFO", "GROUPS", key_});
  Reply groups = co_await asking;
  std::optional<GroupInfo> info;
  if (groups && says_no_such_key(*groups)) co_return info;
  groups = redis::fail_on_error_reply(std::move(groups));
  if (!groups) co_return groups.error();

  for (std::size_t i = 0; i < groups->size(); ++i) {
    const redis::Value group = (*groups)[i];
    if (value_of(group, "name").text() != config_.consumer_group) continue;
    info.emplace();
    info->last_delivered_id = value_of(group, "last-delivered-id").text();
    info->pending = static_cast<std::uint64_t>(value_of(group, "pending").integer());
    if (const redis::Value lag = value_of(group, "lag"); !lag.is_nil()) {
      info->unread = static_cast<std::uint64_t>(std::max<std::int64_t>(lag.integer(), 0));
    }
  }
  co_return info;
}

Async<EngineResult<Done>> StreamReader::create_group(std::string start_id) {
  auto creating =
      connection_.call({"XGROUP", "CREATE", key_, config_.consumer_group, start_id, "MKSTREAM"});
  const Reply reply = co_await creating;
  if (reply && redis::error_code(*reply) == "BUSYGROUP") co_return Done{};
  co_return outcome_of(reply);
}

Async<EngineResult<Done>> StreamReader::restore_group() {
  const EngineResult<bool> is_same = co_await is_same_stream();
  if (!is_same) co_return is_same.error();
  if (!*is_same) {
    last_id_ = kFirstId;
    last_identity_.clear();
  }
  auto creating = create_group(last_id_);
  const EngineResult<Done> created = co_await creating;
  if (created) {
    log::warn("a stream's consumer group was gone, and has been created again",
              {{"consumer", consumer_.name()}, {"stream", key_}, {"after_id", last_id_}});
  }
  co_return created;
}

// False if the stream has not reached `last_id_`, or has another entry there.
Async<EngineResult<bool>> StreamReader::is_same_stream() {
  auto describing = connection_.call({"XINFO", "STREAM", key_});
  Reply stream = co_await describing;
  if (stream && says_no_such_key(*stream)) co_return false;
  stream = redis::fail_on_error_reply(std::move(stream));
  if (!stream) co_return stream.error();
  if (parse_id(value_of(*stream, "last-generated-id").text()) < parse_id(last_id_)) co_return false;
  if (last_identity_.empty()) co_return true;

  auto reading = connection_.call({"XRANGE", key_, last_id_, last_id_});
  const Reply entries = redis::fail_on_error_reply(co_await reading);
  if (!entries) co_return entries.error();
  co_return entries->size() == 0 ||
      message_of(last_id_, (*entries)[0][1]).identity == last_identity_;
}

// Keeps other nodes from taking over the batch. Failures are left for consume() to report.
Async<> StreamReader::maintain() {
  const Duration interval = std::min(kMaintenanceInterval, config_.visibility_timeout / 3);
  for (;;) {
    co_await sleep_for(consumer_.loop(), interval);
    if (!batch_ids_.empty()) static_cast<void>(co_await set_idle_time(Duration::zero()));
    co_await measure_lag();
  }
}

Async<> StreamReader::measure_lag() {
  auto group = co_await describe_group();
  if (!group || !*group) co_return Done{};
  GroupInfo& info = **group;
  if (!info.unread) {
    auto reading = connection_.call(
        {"XRANGE", key_, '(' + info.last_delivered_id, "+", "COUNT", kMaxCountedEntries});
    const Reply entries = co_await reading;
    if (!entries) co_return Done{};
    info.unread = entries->size();
  }
  lag_ = info.pending + *info.unread;
  on_change_();
  co_return Done{};
}

Async<StreamReader::Reply> StreamReader::set_idle_time(Duration idle) {
  redis::Arguments command{"XCLAIM", key_, config_.consumer_group, consumer_.node_id(), "0"};
  for (const std::string& id : batch_ids_) command.add(id);
  command.add({"IDLE", in_milliseconds(idle), "JUSTID"});
  return connection_.call(std::move(command));
}

// Unfinished entries are made overdue, so that the next node takes them before it reads new ones.
// Deleting a name also deletes what is pending under it, so the name stays in that case.
Async<> StreamReader::leave() {
  if (!batch_ids_.empty()) {
    static_cast<void>(co_await set_idle_time(config_.visibility_timeout));
    co_return Done{};
  }
  const std::string& group = config_.consumer_group;
  auto listing = connection_.call({"XPENDING", key_, group, "-", "+", "1", consumer_.node_id()});
  const Reply pending = redis::fail_on_error_reply(co_await listing);
  if (!pending || pending->size() > 0) co_return Done{};
  auto deleting = connection_.call({"XGROUP", "DELCONSUMER", key_, group, consumer_.node_id()});
  static_cast<void>(co_await deleting);
  co_return Done{};
}

}  // namespace gyre::consumers
