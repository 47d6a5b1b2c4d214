#pragma once

#include "proto/json_writer.hpp"
#include "proto/messages.hpp"
#include "server/api/outcome.hpp"

// Things as the page gets them. Unlike the server API, these take any payload, keep its exact
// bytes, and cut a long one short. A payload is {"size", "cut", and "text" or "base64"}.

namespace gyre::admin {

/// {"user", "client", "conn_info", "chan_info"}
void display(proto::JsonWriter& json, const proto::ClientInfo& client);

/// {"data", "offset", "info", "tags", "tag_count"}
void display(proto::JsonWriter& json, const proto::Publication& publication);

/// The outcome as the server API wraps it, and an error also with its HTTP status.
HttpResponse response_to(api::Outcome outcome);

}  // namespace gyre::admin
