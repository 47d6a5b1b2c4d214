#pragma once

#include <memory>

#include "server/admin/page_json.hpp"
#include "server/api/call.hpp"
#include "server/http/message.hpp"
#include "server/runtime/async.hpp"

// The admin page's queries about channels and users. The server API's results grow with the number
// of channels or clients, while each of these is bounded. Parameters are in the query string, and
// the request must outlive the coroutine.

namespace gyre::admin {

/// The channels with the most subscribers among those whose name contains `text`, in any case.
Async<ViewResult> view_channels(api::Call call, const HttpRequest& request);

/// How many connections are subscribed to `channel`, and their page at `cursor`, by user.
Async<ViewResult> view_subscribers(api::Call call, const HttpRequest& request);

/// The size of `channel`'s presence, and its page at `cursor`, sorted by user.
Async<ViewResult> view_presence(api::Call call, const HttpRequest& request);

/// A page of `channel`'s history, newest first: from the top, or what comes `before` an offset.
Async<ViewResult> view_history(api::Call call, const HttpRequest& request);

/// The number of keys in the map `channel`, its position, and its page at `cursor`.
Async<ViewResult> view_entries(api::Call call, const HttpRequest& request);

/// Whether `channel` is a `stream`, a `map` or a `shared_poll`.
Async<ViewResult> view_kind(api::Call call, const HttpRequest& request);

/// Whether `user` is blocked, and until when. Every node holds all bans, so no other is asked.
Async<ViewResult> view_block(api::Call call, const HttpRequest& request);

/// Makes this node reply when another node serves view_channels() or view_subscribers().
void serve_views_to_peers(const std::shared_ptr<const ApiContext>& node);

}  // namespace gyre::admin
