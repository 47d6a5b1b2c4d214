#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "config/sections/consumers.hpp"
#include "server/api/call.hpp"
#include "server/api/methods.hpp"
#include "server/consumers/message.hpp"
#include "server/hub/channel_service.hpp"

namespace gyre::consumers {

/// A publish or a broadcast.
struct Publish {
  bool is_broadcast = false;
  std::vector<std::string> channels;  ///< At least one.
  proto::Publication publication;
  PublishParams params;

  std::string_view method() const { return is_broadcast ? "broadcast" : "publish"; }
};

/// A call of any other method. Its parameters have not been read yet.
struct Command {
  const api::Method* method = nullptr;
  std::string parameters;
};

/// Why a message can never be run.
struct Defect {
  std::string reason;
};

using Request = std::variant<Publish, Command, Defect>;

/// Reads a message, in time slices if it is long. `mode` is null in command mode.
///
/// Threads: the call's loop. Ownership: borrows the message and the mode until it completes.
Async<Request> decode(api::Call call, const Message& message,
                      const config::PublicationDataMode* mode);

/// The longest body that decode() accepts, which is that of a request to the server API.
std::size_t max_body_bytes(const ApiContext& node);

/// The error's code and message, and its reason if it has one, for the log.
std::string describe(const api::ApiError& error);

}  // namespace gyre::consumers
