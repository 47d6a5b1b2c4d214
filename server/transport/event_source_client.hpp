#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "server/transport/event_framing.hpp"
#include "server/transport/event_source_request.hpp"
#include "server/transport/stream_client.hpp"

namespace gyre {

/// A session on `uni_sse`, in the protocol form or the plain one. It resumes from the request's
/// event id, and tells its EventIds which channels the stream has.
///
/// Threads: its loop's. Ownership: borrows the endpoint.
class EventSourceClient final : private EventFraming, public StreamClient {
 public:
  EventSourceClient(const StreamEndpoint& endpoint, Loop& loop, std::unique_ptr<Socket> socket,
                    const HttpRequest& request);

 private:
  bool is_plain() const { return client().dialect() == Dialect::plain_events; }

  std::optional<proto::StreamPosition> resume_position(std::string_view channel,
                                                       bool is_recoverable) const override;
  void on_subscribe(std::string_view channel,
                    const std::optional<proto::StreamPosition>& position) override;
  void on_connected() override;
  void on_connect_failed(const CommandError& error) override;
  HttpResponse response_for(const CommandError& error) const override;

  void forget_ended_channels();
  void on_last_event() { loop().defer(end_); }
  void end();

  std::unique_ptr<const StreamStart> start_;  // Null once connected.
  const bool is_reconnect_;
  Timer end_{Waker::to<&EventSourceClient::end>(*this)};
};

}  // namespace gyre
