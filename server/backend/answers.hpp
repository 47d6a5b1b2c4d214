#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "proto/codes.hpp"
#include "proto/messages.hpp"
#include "server/auth/grant.hpp"
#include "server/hub/channels.hpp"
#include "util/expected.hpp"

// What the application's backend answers when it is asked about a client.

namespace gyre {

struct ConnectAnswer {
  struct Channel {
    SubscriptionGrant grant;
    bool cache_recover = false;
  };

  std::string user;
  std::int64_t expire_at = 0;
  std::string info;
  std::string data;
  std::string meta;
  std::map<std::string, Channel> channels;  ///< Their namespaces may be unknown.
};

/// For a connection or a subscription. What is empty stays as it is.
struct RefreshAnswer {
  bool expired = false;
  std::int64_t expire_at = 0;
  std::string info;
  std::string meta;
};

struct PublishAnswer {
  std::string data;  ///< Empty: the client's.
  proto::StringMap tags;
  std::uint64_t version = 0;
  PublishWishes wishes;
};

/// Any outcome of a call but a result.
struct Rebuff {
  enum class Kind {
    refused,    ///< By the backend, in its body or by a status that has a transform.
    no_answer,  ///< An outage: the backend is busy, out of reach, or reports a fault of its own.
    unusable,   ///< Any other failure: the request cannot be sent, or the answer cannot be used.
  };

  Kind kind;
  std::variant<proto::Error, proto::Disconnect> outcome;  ///< Unless refused, one of our errors.
  std::string reason;                                     ///< For the log.
};

Rebuff no_answer(std::string reason);
Rebuff unusable(std::string reason,
                const proto::Error& error = proto::errors::internal_server_error);

/// Empty: the backend answered with an empty object.
template <class Result>
using Decision = Expected<std::optional<Result>, Rebuff>;

/// Reads the body of a 200, which succeeds only if it has a `result` object or is an empty object.
/// `Result` is one of the above, SubscriptionGrant or proto::RPCResult.
template <class Result>
Decision<Result> read_decision(std::string_view body, std::size_t max_info_bytes);

}  // namespace gyre
