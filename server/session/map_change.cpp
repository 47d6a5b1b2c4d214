// A client's write to a map, or its removal of a key.

#include <string>
#include <utility>

#include "server/client/pacing.hpp"
#include "server/hub/map_service.hpp"
#include "server/session/commands.hpp"

namespace gyre {
namespace {

std::optional<PermissionError> check_entry_data(const ChannelAccess& access, std::string_view data,
                                                bool is_parsed = false) {
  if (access.rules.is_entry_without_data(access.options, data)) return std::nullopt;
  return access.rules.check_client_data(access.options, data, is_parsed);
}

// Returns the change as the backend has amended it.
Async<Expected<MapChangeResponse, CommandError>> ask_map_proxy(Client& client, Proxy& proxy,
                                                               const ChannelAccess& access,
                                                               proto::PublishRequest& request) {
  auto asking = client.await_backend(proxy.change_map(client.as_proxy_caller(), request));
  ProxyResult<MapChangeResponse> response = co_await asking;
  if (!response) co_return to_command_error(response.error());

  MapChangeResponse change = std::move(*response).value_or(MapChangeResponse{});
  if (change.key.empty()) change.key = std::move(request.key);
  if (request.removed || change.data.empty()) {
    change.data = std::move(request.data);
  } else if (const auto denied = check_entry_data(access, change.data)) {
    co_return CommandError{denied->error, "in the proxy's result, " + std::string{denied->reason}};
  }
  co_return change;
}

Expected<MapChangeResponse, CommandError> apply_map_rules(const Client& client,
                                                          const ChannelAccess& access,
                                                          proto::PublishRequest& request) {
  if (const auto denied = check_map_change(access, request.removed))
    return client.identity().refusal_for(*denied);

  MapChangeResponse change{.key = std::move(request.key), .data = std::move(request.data)};
  const config::ClientKey client_key = access.options.map.client_key;
  if (client_key == config::ClientKey::client_id) change.key = client.id();
  if (client_key == config::ClientKey::user_id) {
    if (client.user().empty()) {
      return CommandError{proto::errors::permission_denied,
                          "the user is anonymous, and map.client_key is user_id"};
    }
    change.key = client.user();
  }
  return change;
}

}  // namespace

Async<CommandResult> change_map(Client& client, CommandId id, proto::PublishRequest& request) {
  const auto settings = client.hold_settings();
  const auto access = resolve_channel(client, request.channel);
  if (!access) co_return access.error();
  const ChannelRef channel{request.channel, access->options};
  const bool had_subscription = client.subscriptions().contains(channel.name);

  const bool is_parsed = format_of(client.dialect()) == proto::Format::json;
  if (request.removed) {
    request.data.clear();
  } else if (const auto denied = check_entry_data(*access, request.data, is_parsed)) {
    co_return client.identity().refusal_for(*denied);
  }
  if (auto error = check_size(settings->rules, request.data.size())) co_return *error;

  Expected<MapChangeResponse, CommandError> allowed = MapChangeResponse{};
  if (Proxy* proxy = settings->backend.for_map_change(channel.options, request.removed)) {
    allowed = co_await ask_map_proxy(client, *proxy, *access, request);
  } else {
    allowed = apply_map_rules(client, *access, request);
  }
  if (!allowed) co_return std::move(allowed.error());
  if (allowed->key.empty()) co_return CommandError{proto::errors::bad_request, "the key is empty"};
  if (!channel.options.is_map())
    co_return CommandError{proto::errors::internal_server_error, "the channel is not a map"};

  proto::Publication change{.data = std::move(allowed->data),
                            .tags = std::move(allowed->tags),
                            .removed = request.removed,
                            .key = std::move(allowed->key)};
  if (auto error = check_size(settings->rules, change.payload_bytes())) co_return *error;
  if (!change.removed) {
    const Subscription* subscription = client.subscriptions().find_started(channel.name);
    change.info = subscription ? subscription->client_info() : client.identity().client_info();
  }

  Loop& loop = client.loop();
  if (client.context().channels.must_wait(loop, channel))
    co_await client.wait_for_room(channel.name);

  // If the subscription has ended during a wait, this write would bring back the key it removed.
  const bool is_cancelled = channel.options.map.remove_client_on_unsubscribe && had_subscription &&
                            change.key == client.id() &&
                            !client.subscriptions().contains(channel.name);
  if (!is_cancelled) {
    auto writing = paced(
        loop, Work::query,
        client.context().maps.write(loop, channel, std::move(change), std::move(allowed->options)));
    const EngineResult<MapWriteResult> written = co_await writing;
    if (!written) co_return to_command_error(written.error());
  }
  confirm_publish(client, id);
  co_return Done{};
}

}  // namespace gyre
