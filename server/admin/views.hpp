#pragma once

#include <memory>

#include "server/api/call.hpp"
#include "server/http/message.hpp"

// What the page shows of channels. The server API's answers grow with the number of channels or
// clients; each of these has a bound. Parameters are in the query, and the request outlives the
// coroutine.

namespace gyre::admin {

/// The channels with the most subscribers among those whose name contains `text`.
Async<api::Outcome> view_channels(api::Call call, const HttpRequest& request);

/// How many connections are subscribed to `channel`, and the first of them by user.
Async<api::Outcome> view_subscribers(api::Call call, const HttpRequest& request);

/// The size of `channel`'s presence and, unless that is large, its first entries by user.
Async<api::Outcome> view_presence(api::Call call, const HttpRequest& request);

/// A page of `channel`'s history, newest first: from the top, or what comes `before` an offset.
Async<api::Outcome> view_history(api::Call call, const HttpRequest& request);

/// Has this node take part when another serves one of the first two.
void answer_for_views(const std::shared_ptr<const ApiContext>& node);

}  // namespace gyre::admin
