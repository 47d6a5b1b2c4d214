#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "config/sections/shared_poll.hpp"
#include "proto/messages.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/keys.hpp"
#include "util/expected.hpp"

namespace gyre {

/// Verifies the signatures with which a backend lets a client track keys of a shared poll.
///
/// A signature is `iat:exp:mac`. The MAC covers both times, the user, the channel and the SHA-256
/// of the keys, with a NUL byte between the fields and between the keys.
///
/// Threads: any; it never changes.
class TrackVerifier {
 public:
  explicit TrackVerifier(const config::SharedPoll& config);

  /// Returns the batch's expiry in Unix seconds, or 0 if it has none. Fails with 103 (permission
  /// denied) or 109 (token expired). No key may hold a NUL.
  Expected<std::int64_t, PermissionError> verify(const proto::TrackBatch& batch,
                                                 std::string_view user, std::string_view channel,
                                                 std::int64_t now) const;

 private:
  std::optional<HmacKey> current_;
  std::optional<HmacKey> previous_;
  std::int64_t previous_valid_until_;
};

}  // namespace gyre
