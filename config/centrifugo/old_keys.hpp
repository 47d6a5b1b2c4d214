#pragma once

#include <optional>
#include <string>
#include <string_view>

/// The keys of Centrifugo v5 and older, and where v6 has them. Gyre never reads their values.
namespace gyre::config {

struct RenamedKey {
  /// An option, a section, a named list or a key of a missing feature. Empty if v6 has none.
  std::string key;
  /// What else the operator has to know, as a clause. May be empty.
  std::string_view note;
};

/// Nothing if no older version had `key`. It is in lower case, and is a top-level key or one in a
/// list's item, such as `channel.namespaces[chat].publish`.
std::optional<RenamedKey> find_renamed_key(std::string_view key);

/// The same for the keys that only v1 had. They count only in a file: as variables, names such as
/// `CENTRIFUGO_SSL_KEY` and `CENTRIFUGO_API_PORT` are those of backends.
std::optional<RenamedKey> find_renamed_v1_key(std::string_view key);

/// What to do about an old key, given how its new place is to be spelled.
std::string advice_on(const RenamedKey& place, const std::string& verb, const std::string& spelled);

}  // namespace gyre::config
