#pragma once

#include <string_view>

#include "server/http/message.hpp"

namespace gyre {

/// The Sec-WebSocket-Extensions that accepts a request's first usable offer of permessage-deflate,
/// as a literal. Empty if there is none, and the connection goes on without compression.
std::string_view answer_deflate_offer(const HttpHeaders& request);

}  // namespace gyre
