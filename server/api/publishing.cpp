#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "proto/json_writer.hpp"
#include "server/api/call.hpp"
#include "server/api/metering.hpp"
#include "server/api/sequence.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/hub/channel_service.hpp"

namespace gyre::api {
namespace {

constexpr Error kTooManyChannels{106, "more channels than http_api.max_broadcast_channels", 400};

// Redis, NATS and SQLite each hold a copy of a payload for every call that is under way, and refuse
// calls past a bound in bytes. A broadcast stays far below that, whatever its width.
constexpr std::size_t kBroadcastBytesInFlight = std::size_t{1} << 20;

Outcome result_of(const proto::StreamPosition& position) {
  std::string out;
  proto::JsonWriter json{out};
  json.begin_object();
  if (position.offset != 0) json.key("offset").number(position.offset);
  if (!position.epoch.empty()) json.key("epoch").string(position.epoch);
  json.end_object();
  return out;
}

/// What check_data() has said of a broadcast's data, so that it is parsed once for each format.
using DataChecks = std::map<config::DataFormat, std::optional<PermissionError>>;

std::optional<PermissionError> check_data(const ChannelRules& rules,
                                          const config::ChannelOptions& options,
                                          std::string_view data, DataChecks* checks) {
  if (checks == nullptr) return rules.check_data(options, data);
  const auto [check, is_new] = checks->try_emplace(rules.channel_config().data_format_of(options));
  if (is_new) check->second = rules.check_data(options, data);
  return check->second;
}

/// Takes the data and the tags out of `content`.
Expected<proto::Publication, Error> take_publication(const Call& call, Content& content) {
  auto data = call.bytes_of(content.data);
  if (!data) return data.error();
  return proto::Publication{
      .data = std::move(*data), .tags = std::move(content.tags), .version = content.version};
}

Async<Outcome> publish(Call call, std::string channel,
                       Expected<proto::Publication, Error> publication, PublishParams wishes,
                       DataChecks* checks = nullptr) {
  if (!publication) co_return publication.error();
  auto options = call.options_of(channel);
  if (!options) co_return options.error();
  if (const auto error = call.check_size(publication->payload_bytes(), channel)) co_return *error;
  if (const auto refusal = check_data(call.node.rules(), **options, *publication->data, checks)) {
    co_return call.refuse(kBadRequest, refusal->reason, channel);
  }

  if (call.node.channels.must_wait(call.loop, {channel, **options})) {
    co_await call.node.hub.room(call.loop, channel);
    options = call.options_of(channel);  // A reload may have replaced them during the wait.
    if (!options) co_return options.error();
  }
  auto publishing = call.node.channels.publish(call.loop, {channel, **options},
                                               std::move(*publication), std::move(wishes));
  const auto position = co_await publishing;
  if (!position) co_return call.fail(position.error(), channel);
  co_return result_of(*position);
}

}  // namespace

Async<Outcome> handle(Call call, PublishRequest request) {
  return publish(call, std::move(request.channel), take_publication(call, request.content),
                 std::move(request.content.wishes));
}

Async<Outcome> handle(Call call, BroadcastRequest request) {
  if (request.channel_count == 0) co_return call.refuse(kBadRequest, "channels is required");
  if (std::cmp_greater(request.channel_count,
                       call.node.settings.current().http_api.max_broadcast_channels)) {
    co_return call.refuse(kTooManyChannels, kTooManyChannels.message);
  }
  const auto publication = take_publication(call, request.content);
  if (!publication) co_return publication.error();
  if (const auto error = call.check_size(publication->payload_bytes())) co_return *error;

  const PublishParams& wishes = request.content.wishes;
  const std::size_t bytes_per_call =
      publication->payload_bytes() + wishes.idempotency_key.size() + wishes.version_epoch.size();
  const std::size_t concurrency =
      std::clamp<std::size_t>(kBroadcastBytesInFlight / (bytes_per_call + 1), 1, kMaxConcurrency);
  DataChecks checks;

  proto::JsonReader channels{request.channels};
  channels.enter_array();
  Rope out{R"({"responses":[)"};
  Async<> sequence = run_sequence(
      call.loop, request.channel_count, concurrency,
      [&](std::size_t /*index*/) { return kCostOfPublish + bytes_per_call; },
      [&](std::size_t /*index*/) {
        std::string channel;
        if (channels.next_element() && !channels.skip_null()) channels.read(channel);
        return publish(call, std::move(channel), publication, wishes, &checks);
      },
      [&](std::size_t index, Outcome outcome) {
        count_if_failed("broadcast_publish", outcome);
        out.tail() += index == 0 ? "{" : ",{";
        append_outcome(out, "result", std::move(outcome));
        out.tail() += '}';
      });
  co_await sequence;
  out.tail() += "]}";
  co_return std::move(out);
}

}  // namespace gyre::api
