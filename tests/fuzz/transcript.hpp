#pragma once

#include <string_view>

namespace gyre::fuzz {

/// Throws unless `bytes` are what a server may write on one connection: HTTP responses, of which
/// the last may go on as a stream or a WebSocket, with replies that a client can read.
void check_transcript(std::string_view bytes, bool may_be_truncated);

/// Throws unless `body` is one or more JSON values, in UTF-8.
void check_json_body(std::string_view body);

}  // namespace gyre::fuzz
