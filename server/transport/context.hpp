#pragma once

#include "config/sections/client.hpp"
#include "config/sections/transports.hpp"
#include "proto/codec.hpp"
#include "server/client/context.hpp"
#include "server/http/connections.hpp"
#include "server/transport/client_admission.hpp"
#include "util/expected.hpp"
#include "writer/writer.hpp"

namespace gyre {

namespace cluster {
class Peers;
}

/// The parts of the node that the transports use.
///
/// Threads: used from every loop at once. Ownership: the parts outlive the routes and connections.
struct TransportContext {
  const config::Transports& config;     ///< None of these options reloads.
  const config::Client& client_config;  ///< As at start-up, so only for setting up the routes.
  const ClientContext& sessions;
  Connections& connections;
  ClientAdmission& admission;
  cluster::Peers& peers;
};

inline WriterConfig writer_config(const config::Client& client, Duration write_timeout) {
  return {.max_queue_bytes = static_cast<std::size_t>(client.queue_max_size),
          .max_frame_messages = client.max_messages_in_frame < 0
                                    ? WriterConfig::kUnlimited
                                    : static_cast<std::size_t>(client.max_messages_in_frame),
          .write_delay = client.write_delay,
          .write_with_timer = client.write_with_timer,
          .write_timeout = write_timeout,
          .queue = {.initial_capacity = static_cast<std::size_t>(client.queue_initial_cap),
                    .shrink_delay = client.queue_shrink_delay}};
}

/// Parses the JSON with which a one-way client connects.
inline Expected<proto::ConnectRequest, proto::DecodeError> parse_connect_request(
    std::string_view json) {
  proto::ConnectRequest connect;
  if (auto malformed = proto::decode(proto::Format::json, json, connect)) return *malformed;
  return connect;
}

}  // namespace gyre
