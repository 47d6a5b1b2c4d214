#pragma once

#include <memory>
#include <span>

#include "bench/load/protocol.hpp"
#include "bench/load/tcp_connection.hpp"
#include "bench/load/traffic_record.hpp"

namespace gyre::load {

/// A connection that publishes. Over HTTP it has one request under way at a time, as a backend's
/// client has, and connects again when the server has closed it.
///
/// If the server refuses a message before it has accepted any, the poll throws Failure.
class Publisher {
 public:
  virtual ~Publisher() = default;

  virtual bool can_publish() const = 0;
  virtual bool awaits_response() const = 0;
  virtual void publish(std::span<const OutgoingMessage> messages) = 0;
};

/// Starts to connect. The publisher borrows all four arguments.
std::unique_ptr<Publisher> make_publisher(Poller& poller, const Endpoint& endpoint,
                                          const Protocol& protocol, TrafficRecord& record);

}  // namespace gyre::load
