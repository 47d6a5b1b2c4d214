#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "server/consumers/consumer.hpp"
#include "server/consumers/postgres/connector.hpp"

namespace gyre::consumers::postgres {

/// Gets a notification's payload, or nothing if some may have been missed.
using NotificationHandler = std::function<void(std::optional<std::string_view>)>;

/// Listens on the consumer's notification channel until it is cancelled, on a connection of its
/// own. After a failure it connects again every second. It borrows its arguments.
Async<> listen(Consumer& consumer, Connector& connector, NotificationHandler handler);

}  // namespace gyre::consumers::postgres
