// The commands that need no subscription: publish, presence, presence_stats, history and rpc.

#include <utility>

#include "server/auth/permissions.hpp"
#include "server/backend/proxy_registry.hpp"
#include "server/hub/channel_service.hpp"
#include "server/session/pacing.hpp"
#include "server/session/queries.hpp"
#include "server/session/recovery.hpp"
#include "server/session/reply_size.hpp"
#include "server/session/session.hpp"

namespace gyre {

namespace errors = proto::errors;

Expected<ChannelAccess, Failure> Session::access_to(std::string_view channel) const {
  if (channel.empty()) return bad_request("the channel is empty");
  const auto options = settings().rules.resolve(channel);
  if (!options) return failure_of(options.error());
  return ChannelAccess{settings().rules, **options, channel, user_,
                       subscriptions_.find_started(channel) != nullptr};
}

Async<Verdict> Session::handle(Id id, proto::PublishRequest& request) {
  const auto held = hold_settings();
  const auto access = access_to(request.channel);
  if (!access) co_return access.error();
  if (request.type != 0) co_return Failure{errors::not_available, "only stream channels exist"};
  const bool is_parsed = format_of(dialect()) == proto::Format::json;
  auto refusal = held->rules.check_client_data(access->options, request.data, is_parsed);
  Proxy* proxy = settings().backend.for_publish(access->options);
  if (!refusal && proxy == nullptr) refusal = check_publish(*access);
  if (refusal) co_return failure_of(*refusal);
  if (auto failure = check_size(held->rules, request.data.size())) co_return failure;

  PublishResponse amended;
  if (proxy != nullptr) {
    auto asking = consult(proxy->publish(as_caller(), request.channel, request.data));
    ProxyResult<PublishResponse> decision = co_await asking;
    if (!decision) co_return failure_of(decision.error());
    if (decision->has_value()) amended = std::move(**decision);
  }
  if (!amended.data.empty()) refusal = held->rules.check_client_data(access->options, amended.data);
  if (refusal) {
    co_return Failure{refusal->error,
                      "in the publish proxy's result, " + std::string{refusal->reason}};
  }

  const ChannelRef channel{request.channel, access->options};
  const Subscription* subscription = subscriptions_.find_started(request.channel);
  proto::Publication publication{
      .data = std::move(amended.data.empty() ? request.data : amended.data),
      .info = subscription != nullptr ? subscription->client_info() : client_info(),
      .tags = std::move(amended.tags),
      .version = amended.version};
  if (auto failure = check_size(held->rules, publication.payload_bytes())) co_return failure;

  if (node_.channels.must_wait(loop_, channel)) co_await wait_for_room(channel.name);
  auto publishing = paced(
      loop_, Work::query,
      node_.channels.publish(loop_, channel, std::move(publication), std::move(amended.wishes)));
  const auto position = co_await publishing;
  if (!position) co_return failure_of(position.error());

  // The publisher's own copy comes first.
  held_replies_.push_back(meter_.encode(dialect(), proto::Reply{id, proto::PublishResult{}}));
  loop_.defer(settle_);
  co_return std::nullopt;
}

Async<Verdict> Session::handle(Id id, proto::PresenceRequest& request) {
  const auto access = access_to(request.channel);
  if (!access) co_return access.error();
  if (const auto refusal = check_presence(*access)) co_return failure_of(*refusal);

  auto reading = node_.queries.presence(loop_).reply(request.channel, format_of(dialect()), id,
                                                     hold_settings());
  auto packet = co_await reading;
  if (!packet) co_return std::move(packet.error());
  send(meter_.counted(metrics::Frame::presence, std::move(*packet)));
  co_return std::nullopt;
}

Async<Verdict> Session::handle(Id id, proto::PresenceStatsRequest& request) {
  const auto access = access_to(request.channel);
  if (!access) co_return access.error();
  if (const auto refusal = check_presence(*access)) co_return failure_of(*refusal);

  auto counting = paced(loop_, Work::query, node_.channels.presence_stats(loop_, request.channel));
  const auto stats = co_await counting;
  if (!stats) co_return failure_of(stats.error());
  reply(id, proto::PresenceStatsResult{stats->clients, stats->users});
  co_return std::nullopt;
}

Async<Verdict> Session::handle(Id id, proto::HistoryRequest& request) {
  const auto held = hold_settings();
  const auto access = access_to(request.channel);
  if (!access) co_return access.error();
  if (const auto refusal = check_history(*access)) co_return failure_of(*refusal);
  const auto& since = request.since;
  if (request.reverse && since && since->offset == 0) {
    co_return Failure{errors::bad_request, "nothing comes before offset 0"};
  }

  const int most = history_limit(config().history_max_publication_limit);
  const bool too_many = request.limit < 0 || (most > 0 && request.limit > most);
  auto reading = node_.queries.history(loop_).read({request.channel, access->options},
                                                   {.limit = too_many ? most : request.limit,
                                                    .since = since,
                                                    .reverse = request.reverse,
                                                    .max_bytes = max_read_bytes(settings().rules)});
  auto read = co_await reading;
  if (!read) co_return failure_of(read.error());
  HistoryPage& page = read->page;
  if (since && !since->epoch.empty() && !page.continues(*since)) {
    co_return Failure{errors::unrecoverable_position, "the stream has another epoch now"};
  }
  const std::size_t bytes = page.gave_up_at_bytes.value_or(reply_bytes(page.publications));
  if (auto failure = check_size(settings().rules, bytes)) co_return failure;
  reply(id, proto::HistoryResult{std::move(page.publications), page.top.epoch, page.top.offset});
  co_return std::nullopt;
}

Async<Verdict> Session::handle(Id id, proto::RPCRequest& request) {
  const config::RpcPing& ping = node_.config.rpc.ping;
  if (!ping.enabled && !settings().backend.serves_rpc()) {
    co_return Failure{errors::not_available, "neither rpc.ping nor an RPC proxy is enabled"};
  }
  if (ping.enabled && request.method == ping.method) {
    reply(id, proto::RPCResult{});
    co_return std::nullopt;
  }

  const auto proxy = settings().backend.for_rpc(request.method);
  if (!proxy) co_return failure_of(proxy.error());
  auto asking = consult((*proxy)->rpc(as_caller(), request));
  ProxyResult<proto::RPCResult> decision = co_await asking;
  if (!decision) co_return failure_of(decision.error());
  proto::RPCResult result = std::move(*decision).value_or(proto::RPCResult{});
  if (auto failure = check_size(settings().rules, result.data.size())) co_return failure;
  reply(id, std::move(result));
  co_return std::nullopt;
}

}  // namespace gyre
