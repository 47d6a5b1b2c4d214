#pragma once

#include <string_view>

#include "server/api/context.hpp"
#include "server/http/message.hpp"
#include "server/runtime/async.hpp"

// The two ways to send many commands in one request. `node` and `body` outlive the coroutines.

namespace gyre::api {

/// The method `batch`. Nothing runs unless the whole body is well formed.
Async<HttpResponse> respond_to_batch(const ApiContext& node, Loop& loop, std::string_view body);

/// The legacy route. Its body is a series of commands, each of which runs as soon as it is read.
Async<HttpResponse> respond_to_legacy(const ApiContext& node, Loop& loop, std::string_view body);

}  // namespace gyre::api
