#pragma once

#include <string_view>

#include "server/http/message.hpp"

namespace gyre {

/// Logs why `request` is refused, in a throttled line, and returns `response`. Any thread.
HttpResponse refuse_request(const HttpRequest& request, HttpResponse response,
                            std::string_view reason);

/// A logged 405. `allowed` is as in the header Allow.
HttpResponse refuse_method(const HttpRequest& request, std::string_view allowed);

}  // namespace gyre
