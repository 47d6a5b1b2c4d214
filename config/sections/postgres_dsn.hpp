#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "util/expected.hpp"

namespace gyre::config {

/// A PostgreSQL connection string, taken apart. libpq's own parser is not used, because it refuses
/// the parameters of other drivers, and its messages quote the text, which holds a password.
struct PostgresDsn {
  /// By libpq's keywords, such as `host` and `dbname`. Any other is a setting for the server.
  std::map<std::string, std::string> parameters;
  std::optional<std::size_t> max_connections;  ///< From `pool_max_conns`.
};

/// It quotes no part of the text.
struct DsnError {
  std::string problem;
  std::string remedy;
};

/// Reads a `postgres://` or `postgresql://` URL, or `key=value` pairs. It drops the parameters that
/// only tune the pool and the statement cache of Centrifugo's driver.
Expected<PostgresDsn, DsnError> parse_postgres_dsn(std::string_view text);

}  // namespace gyre::config
