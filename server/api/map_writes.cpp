#include <optional>
#include <string>
#include <utility>

#include "server/api/service.hpp"
#include "server/hub/map_service.hpp"
#include "server/trace/tracer.hpp"

namespace gyre::api {
namespace {

Async<MapChangeResult> write_change(Call call, std::string_view channel,
                                    ApiResult<proto::Publication> change, MapWriteOptions write) {
  auto options = call.options_of_map(channel);
  if (!options) co_return options.error();
  if (!change) co_return std::move(change.error());
  if (change->key.empty()) co_return call.bad_request("key is required", channel);
  if (const auto error = call.check_size(change->payload_bytes(), channel)) co_return *error;
  const ChannelRules& rules = call.node.rules();
  if (!change->removed && !rules.is_entry_without_data(**options, *change->data)) {
    if (const auto refusal = rules.check_data(**options, *change->data)) {
      co_return call.bad_request(refusal->reason, channel);
    }
  }
  if (write.version != 0 && !(*options)->map.has_stream()) {
    constexpr const char* kReason = "an ephemeral map has no versions";
    co_return call.refuse(kPermanentInternal.because(kReason), kReason, channel);
  }

  if (call.node.channels.must_wait(call.loop, {channel, **options})) {
    co_await call.node.hub.room(call.loop, channel);
    options = call.options_of_map(channel);  // A reload may have replaced them during the wait.
    if (!options) co_return options.error();
  }
  auto writing =
      call.node.maps.write(call.loop, {channel, **options}, std::move(*change), std::move(write));
  EngineResult<MapWriteResult> written = co_await writing;
  if (!written) co_return call.fail_in_map(written.error(), channel);
  co_return std::move(*written);
}

Async<MapChangeResult> change_key(Call call, std::string channel,
                                  ApiResult<proto::Publication> change, MapWriteOptions write) {
  const std::string traced_key = change && call.node.tracer.is_on() ? change->key : "";
  auto writing = write_change(call, channel, std::move(change), std::move(write));
  MapChangeResult result = co_await writing;
  if (!result) call.trace_refused_publish(channel, result.error(), traced_key);
  co_return result;
}

/// Takes the key, the data and the tags out of `request`, and sets its key mode.
ApiResult<proto::Publication> take_entry(const Call& call, MapPublishRequest& request) {
  const std::optional<KeyMode> key_mode = key_mode_named(request.key_mode);
  if (!key_mode) return call.bad_request("key_mode is not if_new or if_exists", request.channel);
  request.options.key_mode = *key_mode;
  auto data = call.bytes_of(request.data);
  if (!data) return data.error();
  return proto::Publication{
      .data = std::move(*data), .tags = std::move(request.tags), .key = std::move(request.key)};
}

}  // namespace

Async<MapChangeResult> map_publish(Call call, MapPublishRequest request) {
  ApiResult<proto::Publication> entry = take_entry(call, request);
  return change_key(call, std::move(request.channel), std::move(entry), std::move(request.options));
}

Async<MapChangeResult> map_remove(Call call, MapRemoveRequest request) {
  return change_key(call, std::move(request.channel),
                    proto::Publication{.removed = true, .key = std::move(request.key)},
                    {.idempotency_key = std::move(request.idempotency_key)});
}

Async<ApiResult<Done>> map_clear(Call call, ChannelRequest request) {
  const auto options = call.options_of_map(request.channel);
  if (!options) co_return options.error();
  auto clearing = call.node.maps.clear(call.loop, {request.channel, **options});
  const EngineResult<Done> cleared = co_await clearing;
  if (!cleared) co_return call.fail_in_map(cleared.error(), request.channel);
  co_return Done{};
}

}  // namespace gyre::api
