#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "bench/load/wire.hpp"

// The least that passes for Gyre's protocol with gyre-bench. Nothing is parsed or validated: the
// fields are cut out from where that program puts them.

namespace gyre::floor {

enum class Encoding { json, protobuf };

/// The response that accepts a WebSocket, and the encoding asked for.
Encoding append_upgrade(std::string& out, const load::HttpMessage& request);

struct Command {
  std::size_t id = 0;        // None in a pong.
  std::string_view channel;  // None in a connect.
  std::string_view data;     // Only in a publish.
};

/// Takes the first command off `input`, which is not empty.
Command take_command(Encoding encoding, std::string_view& input);
void append_reply(std::string& out, Encoding encoding, const Command& command);

struct Publication {
  std::string_view channel;
  std::string_view data;
};

/// Takes the first publication off the body of /api/publish or /api/batch.
std::optional<Publication> take_publication(std::string_view& body, bool batch);
void append_push(std::string& out, Encoding encoding, const Publication& publication);
void append_api_response(std::string& out, bool batch, std::size_t publications);

}  // namespace gyre::floor
