#pragma once

#include <string_view>

#include "proto/json_reader.hpp"
#include "proto/json_writer.hpp"
#include "server/api/chunked_text.hpp"
#include "server/api/error.hpp"
#include "server/http/message.hpp"

// Wraps encoded results and errors in the JSON envelopes and HTTP responses of the server API.

namespace gyre::api {

struct EncodedResult {
  ChunkedText json;
  /// A broadcast succeeds even if some of its channels fail. This says that one of those failures
  /// was temporary. The typed broadcast() says which.
  bool has_temporary_failure = false;
};

using JsonResult = ApiResult<EncodedResult>;

void write_error(proto::JsonWriter& json, const ApiError& error);

/// Writes the member `name` if `payload` is JSON, `b64<name>` if it is other bytes, and nothing if
/// it is empty.
void write_payload(proto::JsonWriter& json, std::string_view name, std::string_view payload);

/// Appends the member `"<result_key>":{...}` or `"error":{...}`.
void append_result(ChunkedText& out, std::string_view result_key, JsonResult result);

HttpResponse json_response(ChunkedText body);

/// A 200 with `{"result":{...}}` or `{"error":{...}}`.
HttpResponse result_response(JsonResult result);

/// A 400 whose body gives no reason. The reader's error goes to the log.
HttpResponse malformed_response(std::string_view method, const proto::JsonReader& json);

}  // namespace gyre::api
