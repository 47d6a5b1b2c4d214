#pragma once

#include <string>
#include <string_view>

#include "proto/messages.hpp"

// Messages as an engine keeps them: in Protobuf, with no length before them.

namespace gyre::proto {

void append_record(const Publication& publication, std::string& out);
void append_record(const ClientInfo& client, std::string& out);

/// False if the bytes are not such a record.
[[nodiscard]] bool read_record(std::string_view bytes, Publication& publication);
[[nodiscard]] bool read_record(std::string_view bytes, ClientInfo& client);

}  // namespace gyre::proto
