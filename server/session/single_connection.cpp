#include "server/session/single_connection.hpp"

#include "server/client/pacing.hpp"
#include "server/client/registry.hpp"

namespace gyre {

Async<CommandResult> disconnect_other_connections(Client& client, std::string personal_channel,
                                                  bool has_joined) {
  Loop& loop = client.loop();
  const ClientContext& context = client.context();
  auto counting = paced(loop, Work::query, context.channels.presence_stats(loop, personal_channel));
  const EngineResult<PresenceStats> present = co_await counting;
  if (!present) co_return server_failure(present.error());
  if (client.closed()) co_return Done{};  // The other connection may be the one that replaced it.

  const ClientSelector others{.user = client.user(), .except = {client.id()}};
  const bool sees_others = present->clients > (has_joined ? 1U : 0U);
  if (sees_others) {
    auto closing = context.clients.disconnect(loop, others, proto::disconnects::connection_limit);
    co_await closing;
    if (client.closed()) co_return Done{};
  }

  // Presence in memory says nothing of other nodes. Then they are always told, on the second call.
  const bool tells_nodes = context.presence_covers_all_nodes ? sees_others : has_joined;
  if (context.other_nodes == nullptr || !tells_nodes) co_return Done{};
  auto telling =
      context.other_nodes->disconnect(loop, others, proto::disconnects::connection_limit);
  const EngineResult<Done> told = co_await telling;
  if (!told) co_return server_failure(told.error());
  co_return Done{};
}

}  // namespace gyre
