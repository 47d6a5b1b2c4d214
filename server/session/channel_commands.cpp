// The commands that need no subscription.

#include <string>
#include <utility>
#include <vector>

#include "server/client/channel_readers.hpp"
#include "server/client/client.hpp"
#include "server/client/filtered_history.hpp"
#include "server/client/pacing.hpp"
#include "server/session/commands.hpp"

namespace gyre {

namespace {

namespace errors = proto::errors;

std::vector<proto::SharedFilter> server_filters_of(const Client& client, std::string_view channel) {
  const Subscription* subscription = client.subscriptions().find_started(channel);
  if (subscription != nullptr) return subscription->server_filters();
  return client.identity().filters().for_channel(channel, client.settings().rules);
}

Async<CommandResult> publish_to_stream(Client& client, CommandId id,
                                       proto::PublishRequest& request) {
  const auto settings = client.hold_settings();
  const ChannelRules& rules = settings->rules;
  const auto access = resolve_channel(client, request.channel);
  if (!access) co_return access.error();
  const bool is_parsed = format_of(client.dialect()) == proto::Format::json;
  auto denied = rules.check_client_data(access->options, request.data, is_parsed);
  Proxy* proxy = settings->backend.for_publish(access->options);
  if (!denied && proxy == nullptr) denied = check_publish(*access);
  if (denied) co_return client.identity().refusal_for(*denied);
  if (!access->options.is_stream())
    co_return CommandError{errors::bad_request, "the channel is a map or a shared poll"};
  if (auto error = check_size(rules, request.data.size())) co_return *error;

  PublishResponse amended;
  if (proxy != nullptr) {
    auto asking = client.await_backend(
        proxy->publish(client.as_proxy_caller(), request.channel, request.data));
    ProxyResult<PublishResponse> response = co_await asking;
    if (!response) co_return to_command_error(response.error());
    if (response->has_value()) amended = std::move(**response);
  }
  if (!amended.data.empty()) denied = rules.check_client_data(access->options, amended.data);
  if (denied) {
    co_return CommandError{denied->error,
                           "in the publish proxy's result, " + std::string{denied->reason}};
  }

  const Subscription* subscription = client.subscriptions().find_started(request.channel);
  proto::Publication publication{
      .data = std::move(amended.data.empty() ? request.data : amended.data),
      .info = subscription ? subscription->client_info() : client.identity().client_info(),
      .tags = std::move(amended.tags),
      .version = amended.version};
  if (access->options.skip_sender) publication.excluded_client = std::string{client.id()};
  if (auto error = check_size(rules, publication.payload_bytes())) co_return *error;

  Loop& loop = client.loop();
  const ChannelService& channels = client.context().channels;
  const ChannelRef channel{request.channel, access->options};
  if (channels.must_wait(loop, channel)) co_await client.wait_for_room(channel.name);
  auto publishing =
      paced(loop, Work::query,
            channels.publish(loop, channel, std::move(publication), std::move(amended.params)));
  const auto position = co_await publishing;
  if (!position) co_return to_command_error(position.error());
  confirm_publish(client, id);
  co_return Done{};
}

}  // namespace

Async<CommandResult> handle(Client& client, CommandId id, proto::PublishRequest& request) {
  if (request.type == proto::PublishRequest::type_map) return change_map(client, id, request);
  return publish_to_stream(client, id, request);
}

void confirm_publish(Client& client, CommandId id) {
  client.outbox().hold_reply(
      client.meter().encode(client.dialect(), proto::Reply{id, proto::PublishResult{}}));
}

Async<CommandResult> handle(Client& client, CommandId id, proto::PresenceRequest& request) {
  const auto access = resolve_channel(client, request.channel);
  if (!access) co_return access.error();
  if (const auto denied = check_presence(*access)) co_return client.identity().refusal_for(*denied);

  PresenceReader& reader = client.context().readers.presence(client.loop());
  auto reading =
      reader.reply(request.channel, format_of(client.dialect()), id, client.hold_settings());
  auto packet = co_await reading;
  if (!packet) co_return std::move(packet.error());
  client.outbox().send(client.meter().counted(metrics::Frame::presence, std::move(*packet)));
  co_return Done{};
}

Async<CommandResult> handle(Client& client, CommandId id, proto::PresenceStatsRequest& request) {
  const auto access = resolve_channel(client, request.channel);
  if (!access) co_return access.error();
  if (const auto denied = check_presence(*access)) co_return client.identity().refusal_for(*denied);

  auto counting = paced(client.loop(), Work::query,
                        client.context().channels.presence_stats(client.loop(), request.channel));
  const auto stats = co_await counting;
  if (!stats) co_return to_command_error(stats.error());
  client.outbox().reply(id, proto::PresenceStatsResult{stats->clients, stats->users});
  co_return Done{};
}

Async<CommandResult> handle(Client& client, CommandId id, proto::HistoryRequest& request) {
  const auto settings = client.hold_settings();
  const auto access = resolve_channel(client, request.channel);
  if (!access) co_return access.error();
  if (const auto denied = check_history(*access)) co_return client.identity().refusal_for(*denied);
  const auto& since = request.since;
  if (request.reverse && since && since->offset == 0) {
    co_return CommandError{errors::bad_request, "nothing comes before offset 0"};
  }

  const int max_limit = history_limit(settings->client.history_max_publication_limit);
  const bool asks_too_many = request.limit < 0 || (max_limit > 0 && request.limit > max_limit);
  HistoryReader& reader = client.context().readers.history(client.loop());
  const ChannelRef channel{request.channel, access->options};
  const HistoryQuery query{.limit = asks_too_many ? max_limit : request.limit,
                           .since = since,
                           .reverse = request.reverse,
                           .max_bytes = max_read_bytes(settings->rules)};
  const TagFilters filters{.server = server_filters_of(client, request.channel)};
  const std::size_t max_bytes = settings->rules.max_publication_bytes();
  auto reading = filters.empty() || query.limit == 0
                     ? reader.read(channel, query)
                     : read_filtered_history(reader, channel, query, filters, max_bytes);
  auto read = co_await reading;
  if (!read) co_return to_command_error(read.error());
  HistoryPage& page = read->page;
  if (since && !since->epoch.empty() && !page.continues(*since)) {
    co_return CommandError{errors::unrecoverable_position, "the stream has another epoch now"};
  }
  const std::size_t bytes = page.gave_up_at_bytes.value_or(reply_bytes(page.publications));
  if (auto error = check_size(settings->rules, bytes)) co_return *error;
  client.outbox().reply(
      id, proto::HistoryResult{std::move(page.publications), page.top.epoch, page.top.offset});
  co_return Done{};
}

Async<CommandResult> handle(Client& client, CommandId id, proto::RPCRequest& request) {
  const config::RpcPing& ping = client.settings().rpc.ping;
  if (!ping.enabled && !client.settings().backend.serves_rpc()) {
    co_return CommandError{errors::not_available, "neither rpc.ping nor an RPC proxy is enabled"};
  }
  if (ping.enabled && request.method == ping.method) {
    client.outbox().reply(id, proto::RPCResult{});
    co_return Done{};
  }

  const auto proxy = client.settings().backend.for_rpc(request.method);
  if (!proxy) co_return to_command_error(proxy.error());
  auto asking = client.await_backend((*proxy)->rpc(client.as_proxy_caller(), request));
  ProxyResult<proto::RPCResult> response = co_await asking;
  if (!response) co_return to_command_error(response.error());
  proto::RPCResult result = std::move(*response).value_or(proto::RPCResult{});
  if (auto error = check_size(client.settings().rules, result.data.size())) co_return *error;
  client.outbox().reply(id, std::move(result));
  co_return Done{};
}

}  // namespace gyre
