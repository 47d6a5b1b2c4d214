#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "server/auth/claims.hpp"
#include "server/auth/keys.hpp"
#include "util/expected.hpp"

namespace gyre {

/// The signing keys of a JSON Web Key Set (RFC 7517), by key id.
///
/// Threads: any; it never changes.
class KeySet {
 public:
  /// Fails only if `json` is not a key set at all. A key that cannot be used is left out.
  static Expected<KeySet, std::string> parse(std::string_view json);

  bool contains(const std::string& key_id) const { return keys_.contains(key_id); }

  /// Nothing if a key with this id made the signature.
  [[nodiscard]] std::optional<TokenError> verify(const std::string& key_id,
                                                 const SignedText& token) const;

  /// How many signing keys were left out, and why the first of them was.
  std::size_t skipped_count() const { return skipped_count_; }
  const std::string& first_skipped() const { return first_skipped_; }

 private:
  struct Key {
    PublicKey key;
    std::string algorithm;  // If not empty, the only one that it may be used with.
  };

  void add(std::string_view json);

  std::multimap<std::string, Key> keys_;  // Keys of different types may share an id.
  std::size_t skipped_count_ = 0;
  std::string first_skipped_;
};

}  // namespace gyre
