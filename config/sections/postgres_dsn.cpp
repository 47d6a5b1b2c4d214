#include "config/sections/postgres_dsn.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "util/percent_decoding.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

using DsnParameters = std::map<std::string, std::string>;
using DsnResult = Expected<DsnParameters, DsnError>;

constexpr std::string_view kDsnSpaces = " \t\n\r\v\f";

DsnError malformed_dsn_url(const std::string& problem) {
  return {problem,
          "write postgresql://user:password@host:port/database?key=value, and escape any of "
          "/ ? @ % in the password as %2F %3F %40 %25"};
}

/// `list` is like `one:5432,[::1],three`.
bool read_dsn_hosts(std::string_view list, DsnParameters& parameters) {
  std::vector<std::string> hosts;
  std::vector<std::string> ports;
  while (!list.empty()) {
    std::string_view item = take_until(",", list);
    if (!regex_matches(R"(^(\[[^\]]+\]|[^:\[\]]*)(:\d*)?$)", item)) return false;
    if (item.starts_with('[')) {
      hosts.push_back(percent_decode(take_until("]", item).substr(1)));
      take_until(":", item);
    } else {
      hosts.push_back(percent_decode(take_until(":", item)));
    }
    ports.emplace_back(item);
  }
  parameters["host"] = join(hosts, ",");
  if (std::ranges::count(ports, "") < std::ssize(ports)) parameters["port"] = join(ports, ",");
  return true;
}

/// `rest` follows the scheme.
DsnResult read_dsn_url(std::string_view rest) {
  DsnParameters parameters;
  std::string_view path = take_until("?", rest);
  std::string_view authority = take_until("/", path);
  if (const std::size_t at = authority.rfind('@'); at != std::string_view::npos) {
    std::string_view credentials = authority.substr(0, at);
    parameters["user"] = percent_decode(take_until(":", credentials));
    parameters["password"] = percent_decode(credentials);
    authority.remove_prefix(at + 1);
  }
  // With an unescaped slash in a password, its rest would be sent and logged as the database.
  if (path.find('@') != std::string_view::npos) return malformed_dsn_url("has an @ after a /");
  if (!read_dsn_hosts(authority, parameters)) return malformed_dsn_url("has a bad host or port");
  parameters["dbname"] = percent_decode(path);
  while (!rest.empty()) {
    std::string_view pair = take_until("&", rest);
    if (pair.empty()) continue;
    if (pair.find('=') == std::string_view::npos) {
      return malformed_dsn_url("has a parameter without a value");
    }
    const std::string key = percent_decode(take_until("=", pair));
    std::string value{pair};
    if (key == "options") std::ranges::replace(value, '+', ' ');
    parameters[key] = percent_decode(value);
  }
  return parameters;
}

void skip_dsn_spaces(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(kDsnSpaces), rest.size()));
}

/// A value ends at a space, unless it is in single quotes. A backslash escapes any character.
std::optional<std::string> take_dsn_value(std::string_view& rest) {
  const bool is_quoted = rest.starts_with('\'');
  const std::string_view ends = is_quoted ? "'" : kDsnSpaces;
  std::string value;
  std::size_t at = is_quoted ? 1 : 0;
  for (; at < rest.size() && ends.find(rest[at]) == std::string_view::npos; ++at) {
    if (rest[at] == '\\' && at + 1 < rest.size()) ++at;
    value += rest[at];
  }
  if (is_quoted && at == rest.size()) return std::nullopt;
  rest.remove_prefix(std::min(at + 1, rest.size()));
  return value;
}

DsnResult read_dsn_pairs(std::string_view rest) {
  const std::string remedy =
      "write a postgresql:// URL, or key=value pairs with quotes around a value that has a space";
  DsnParameters parameters;
  for (; !rest.empty(); skip_dsn_spaces(rest)) {
    if (rest.find('=') == std::string_view::npos) {
      return DsnError{"has a word without a value", remedy};
    }
    const std::string key{trim(take_until("=", rest))};
    skip_dsn_spaces(rest);
    std::optional<std::string> value = take_dsn_value(rest);
    if (!value) return DsnError{"has a quote that is never closed", remedy};
    parameters[key] = std::move(*value);
  }
  return parameters;
}

}  // namespace

Expected<PostgresDsn, DsnError> parse_postgres_dsn(std::string_view text) {
  text = trim(text);
  const bool is_url = text.starts_with("postgres://") || text.starts_with("postgresql://");
  DsnResult read = is_url ? read_dsn_url(text.substr(text.find("//") + 2)) : read_dsn_pairs(text);
  if (!read) return read.error();

  PostgresDsn dsn;
  for (const auto& [key, value] : *read) {
    if (!regex_matches(R"(^[\w.]+$)", key) || value.find('\0') != std::string::npos) {
      return DsnError{"has a malformed parameter",
                      "write a postgresql:// URL, or key=value pairs separated by spaces"};
    }
    if (key == "pool_max_conns") {
      dsn.max_connections = parse_integer<std::size_t>(value);
      if (dsn.max_connections.value_or(0) == 0) {
        return DsnError{"has a bad pool_max_conns", "set it to a number above 0"};
      }
    }
    const bool only_tunes_driver = regex_matches(
        "^(pool_.*|default_query_exec_mode|(statement|description)_cache_capacity)$", key);
    if (value.empty() || only_tunes_driver) continue;
    dsn.parameters[key == "database" ? "dbname" : key] = value;
  }
  return dsn;
}

}  // namespace gyre::config
