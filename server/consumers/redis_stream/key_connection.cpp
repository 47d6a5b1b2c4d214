#include "server/consumers/redis_stream/key_connection.hpp"

#include <optional>
#include <string>
#include <utility>

#include "server/engine/redis/names.hpp"

namespace gyre::consumers {
namespace {

constexpr int kMaxRedirects = 4;

}  // namespace

KeyConnection::KeyConnection(const redis::ShardEnvironment& env, redis::Topology& topology,
                             std::string_view key)
    : env_{env}, topology_{topology}, slot_{redis::slot_of_key(key)} {}

Async<EngineResult<redis::Reply>> KeyConnection::call(redis::Arguments command) {
  const redis::Endpoint* master = topology_.master_of(slot_);
  if (master == nullptr) {
    topology_.refresh_from_another();
    co_return EngineError{"no master is known for slot " + std::to_string(slot_)};
  }
  redis::Endpoint server = *master;
  std::erase_if(connections_,
                [&](const auto& entry) { return entry.first != server && entry.second.idle(); });

  bool is_migrating = false;
  for (int redirects = 0;; ++redirects) {
    if (is_migrating) connection_to(server).send({"ASKING"});
    auto asking = connection_to(server).ask(command);
    EngineResult<redis::Reply> reply = co_await asking;
    const std::string_view code = reply ? redis::error_code(*reply) : std::string_view{};
    // The same address may lead to the new master by now.
    if (code == "READONLY") connection_to(server).fail("it is a replica, not a master");
    if (!reply || code == "READONLY" || code == "CLUSTERDOWN") topology_.refresh_from_another();
    if ((code != "MOVED" && code != "ASK") || redirects == kMaxRedirects) co_return reply;

    std::optional<redis::Endpoint> target = redis::parse_redirect(reply->text(), server);
    if (!target) co_return reply;
    server = std::move(*target);
    is_migrating = code == "ASK";
    if (!is_migrating) topology_.on_slot_moved(slot_, server);
  }
}

redis::RedisConnection& KeyConnection::connection_to(const redis::Endpoint& server) {
  constexpr auto kRole = redis::RedisConnection::Role::data;
  return connections_.try_emplace(server, env_, server, kRole).first->second;
}

}  // namespace gyre::consumers
