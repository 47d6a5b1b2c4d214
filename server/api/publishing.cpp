#include "server/api/publishing.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "server/api/run_in_order.hpp"
#include "server/hub/channel_service.hpp"
#include "server/trace/tracer.hpp"

namespace gyre::api {
namespace {

constexpr ApiError kTooManyChannels{106, "more channels than http_api.max_broadcast_channels", 400};

std::optional<PermissionError> check_data(const ChannelRules& rules,
                                          const config::ChannelOptions& options,
                                          std::string_view data, DataChecks* checks) {
  if (checks == nullptr) return rules.check_data(options, data);
  const auto [check, is_new] = checks->try_emplace(rules.channel_config().data_format_of(options));
  if (is_new) check->second = rules.check_data(options, data);
  return check->second;
}

/// Records that a publish to `channel` was refused or has failed, and returns `error`.
ApiError traced(const Call& call, std::string_view channel, const ApiError& error) {
  call.trace_refused_publish(channel, error);
  return error;
}

/// Makes the checks that do not depend on the channel.
ApiResult<proto::Publication> take_broadcast(const Call& call, BroadcastRequest& request) {
  if (const auto error = check_channel_count(call, request.channels.count)) return *error;
  auto publication = take_publication(call, request.content);
  if (!publication) return publication;
  if (const auto error = call.check_size(publication->payload_bytes())) return *error;
  return publication;
}

}  // namespace

ApiResult<proto::Publication> take_publication(const Call& call, PublishContent& content) {
  auto data = call.bytes_of(content.data);
  if (!data) return data.error();
  if (content.exclude_client.size() > kClientIdBytes) {
    return call.bad_request("exclude_client is longer than a connection id, which has 36 bytes");
  }
  return proto::Publication{.data = std::move(*data),
                            .tags = std::move(content.tags),
                            .version = content.version,
                            .excluded_client = std::move(content.exclude_client)};
}

std::optional<ApiError> check_channel_count(const Call& call, std::size_t count) {
  if (count == 0) return call.refuse(kBadRequest, "channels is required");
  if (std::cmp_greater(count, call.node.settings.current().http_api.max_broadcast_channels)) {
    return call.refuse(kTooManyChannels, kTooManyChannels.message);
  }
  return std::nullopt;
}

std::string next_channel(proto::JsonReader& channels) {
  std::string channel;
  if (channels.next_element() && !channels.skip_null()) channels.read(channel);
  return channel;
}

Async<PublishResult> publish_one(Call call, std::string channel,
                                 ApiResult<proto::Publication> publication, PublishParams params,
                                 DataChecks* checks, Room room) {
  if (!publication) co_return traced(call, channel, publication.error());
  auto options = call.options_of(channel);
  if (!options) co_return traced(call, channel, options.error());
  if (!(*options)->is_stream()) {
    const char* reason = (*options)->is_map()
                             ? "the channel is a map, so write to it with map_publish"
                             : "the channel is a shared poll, so use shared_poll_publish";
    co_return traced(call, channel, call.bad_request(reason, channel));
  }
  if (const auto error = call.check_size(publication->payload_bytes(), channel)) {
    co_return traced(call, channel, *error);
  }
  if (const auto refusal = check_data(call.node.rules(), **options, *publication->data, checks)) {
    co_return traced(call, channel, call.refuse(kBadRequest, refusal->reason, channel));
  }

  if (room == Room::await && call.node.channels.must_wait(call.loop, {channel, **options})) {
    co_await call.node.hub.room(call.loop, channel);
    options = call.options_of(channel);  // A reload may have replaced them during the wait.
    if (!options) co_return traced(call, channel, options.error());
  }
  auto publishing = call.node.channels.publish(call.loop, {channel, **options},
                                               std::move(*publication), std::move(params));
  auto position = co_await publishing;
  if (!position) co_return traced(call, channel, call.fail(position.error(), channel));
  co_return std::move(*position);
}

Async<PublishResult> publish(Call call, PublishRequest request) {
  return publish_one(call, std::move(request.channel), take_publication(call, request.content),
                     std::move(request.content.params));
}

Async<ApiResult<Done>> broadcast(Call call, BroadcastRequest request,
                                 std::function<void(const PublishResult&)> on_channel) {
  const auto publication = take_broadcast(call, request);
  proto::JsonReader channels{request.channels.json};
  channels.enter_array();
  if (!publication) {
    for (std::size_t i = 0; i < request.channels.count && call.node.tracer.is_on(); ++i) {
      co_await MaybeYield{call.loop, Work::api};
      traced(call, next_channel(channels), publication.error());
    }
    co_return publication.error();
  }

  const PublishParams& params = request.content.params;
  const std::size_t bytes_per_call =
      publication->payload_bytes() + params.idempotency_key.size() + params.version_epoch.size();
  const std::size_t concurrency =
      std::clamp<std::size_t>(kPublishBytesInFlight / (bytes_per_call + 1), 1, kMaxConcurrency);
  DataChecks checks;

  Async<> sequence = run_in_order(
      call.loop, request.channels.count, concurrency,
      [&](std::size_t /*index*/) { return kCostOfPublish + bytes_per_call; },
      [&](std::size_t /*index*/) {
        return publish_one(call, next_channel(channels), publication, params, &checks);
      },
      [&](std::size_t /*index*/, const PublishResult& result) {
        if (!result) count_error("broadcast_publish", result.error());
        on_channel(result);
      });
  co_await sequence;
  co_return Done{};
}

}  // namespace gyre::api
