#include "server/consumers/postgres/listener.hpp"

#include <chrono>
#include <string>
#include <utility>

#include "server/runtime/log.hpp"

namespace gyre::consumers::postgres {
namespace {

constexpr std::chrono::seconds kListenRetryDelay{1};
// A connection that only listens would never notice that its link has gone silent.
constexpr std::chrono::seconds kListenCheckInterval{5};

/// Returns why the connection has failed. Clears `last_cause` once it listens.
Async<std::string> listen_once(Consumer& consumer, Connector& connector,
                               const NotificationHandler& handler, std::string& last_cause) {
  auto connecting = connector.connect();
  const Connected connected = co_await connecting;
  if (!connected) co_return connected.error().message;
  Connection& connection = **connected;
  connection.on_notification = handler;

  const std::string& channel = consumer.config().postgresql.partition_notification_channel;
  auto subscribing = connection.query("LISTEN " + connection.identifier(channel));
  if (const Results result = co_await subscribing; !result) co_return result.error().message;
  log::info("consumer listens for notifications", {{"consumer", consumer.name()}});
  last_cause.clear();
  handler(std::nullopt);

  for (;;) {
    auto waiting = connection.await_notifications(consumer.loop().now() + kListenCheckInterval);
    if (const SourceResult<> result = co_await waiting; !result) co_return result.error().message;
    auto checking = connection.query("SELECT 1");
    if (const Results result = co_await checking; !result) co_return result.error().message;
  }
}

}  // namespace

Async<> listen(Consumer& consumer, Connector& connector, NotificationHandler handler) {
  std::string last_cause;
  for (;;) {
    auto listening = listen_once(consumer, connector, handler, last_cause);
    const std::string cause = co_await listening;
    consumer.count_error();
    if (std::exchange(last_cause, cause) != cause) {
      log::warn("consumer cannot listen for notifications, and only polls",
                {{"consumer", consumer.name()}, {"error", cause}});
    }
    co_await sleep_for(consumer.loop(), kListenRetryDelay);
  }
}

}  // namespace gyre::consumers::postgres
