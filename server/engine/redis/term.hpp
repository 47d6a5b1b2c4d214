#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/redis/server_info.hpp"

namespace gyre::redis {

/// A period in which one Redis process was master without interruption, and so lost no write.
///
/// Redis replicates and saves only after it has answered, so any other process may lack the last
/// publications and would reuse their offsets. A stream therefore stores the term in which it was
/// last used, and takes a new epoch in any other. The current term is stored on the master, so that
/// all nodes agree on it: see docs/formats.md.
struct Term {
  static Term begin(const ServerInfo& server, std::int64_t now_ms);

  /// Returns nothing if `text` did not come from encode().
  static std::optional<Term> decode(std::string_view text);
  std::string encode() const;

  /// Whether `server` has been master since the term began. Requires server.identifies_process().
  bool continues_on(const ServerInfo& server) const;

  bool operator==(const Term&) const = default;

  std::string id;
  std::int64_t began_ms = 0;  ///< When a node first saw it, by Redis's clock.
  // These two are what the master last reported, or empty.
  std::string run_id;
  std::string replication_id;
};

}  // namespace gyre::redis
