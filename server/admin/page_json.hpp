#pragma once

#include <string>

#include "proto/json_writer.hpp"
#include "proto/messages.hpp"
#include "server/api/error.hpp"
#include "server/http/message.hpp"

// JSON for the admin page. Unlike the server API, it keeps the exact bytes of any payload and
// truncates a long one. A payload is written as {"size", "cut", and "text" or "base64"}.

namespace gyre::admin {

/// JSON text, or an error.
using ViewResult = api::ApiResult<std::string>;

/// {"user", "client", "conn_info", "chan_info"}
void write_for_page(proto::JsonWriter& json, const proto::ClientInfo& client);

/// {"data", "key", "removed", "offset", "info", "tags", "tag_count"}
void write_for_page(proto::JsonWriter& json, const proto::Publication& publication);

/// Wraps the result as the server API does, but an error also sets the HTTP status.
HttpResponse view_response(const ViewResult& result);

}  // namespace gyre::admin
