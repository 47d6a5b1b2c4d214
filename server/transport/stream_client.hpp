#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/runtime/random.hpp"
#include "server/session/session.hpp"
#include "server/transport/context.hpp"
#include "server/transport/emulation.hpp"
#include "server/transport/response_stream.hpp"

namespace gyre {

/// The settings that all connections of one SSE or HTTP-streaming endpoint share.
struct StreamEndpoint {
  bool is_two_way() const { return inboxes != nullptr; }

  std::string_view name;  ///< The transport, as logs and metrics call it.
  TransportContext node;
  const config::HttpStream& options;
  WriterConfig writer;
  std::shared_ptr<EmulationInboxes> inboxes;  ///< Null if the endpoint is one-way.
};

/// A session on an HTTP response, two-way or one-way.
///
/// Threads: its loop's. Ownership: borrows the endpoint.
class StreamClient : public ResponseStream, private Transport {
 public:
  /// How the messages are encoded and put in the body.
  struct Encoding {
    StreamFormat format;
    const Framing& framing;
    Dialect dialect;
  };

  StreamClient(const StreamEndpoint& endpoint, Loop& loop, std::unique_ptr<Socket> socket,
               const HttpRequest& request, Encoding encoding);

  /// Two-way only: runs the commands that came with the request.
  void receive(std::string_view commands) { session_.receive(commands); }
  /// One-way only.
  void connect(proto::ConnectRequest request) { session_.connect(std::move(request)); }

  void shut_down() override { session_.client().close(proto::disconnects::shutdown); }
  bool is_client() const override { return true; }

 protected:
  Client& client() { return session_.client(); }
  const Client& client() const { return session_.client(); }

  void on_connected() override;

  /// Answers a failed connect with response_for(), in place of a stream.
  void refuse_by_status(const CommandError& error);
  virtual HttpResponse response_for(const CommandError& error) const;
  /// Nothing unless `connect_code_to_http_response` lists the error's code.
  std::optional<HttpResponse> configured_response(const CommandError& error) const;

 private:
  void on_peer_gone() override;
  void on_output_event(WriterEvent event) override { session_.on_writer_event(event); }

  std::string_view name() const override { return endpoint_.name; }
  void close(const proto::Disconnect& why, Writer::Pending pending) override;
  void resume_input() override;
  bool is_tearing_down() const override { return session_.client().is_tearing_down(); }
  void on_connect_error(const proto::Error& error) override;
  std::string_view session_id() const override { return session_id_; }

  const StreamEndpoint& endpoint_;
  const std::string session_id_ = random_uuid();
  // Set while the HTTP status depends on the result of the connect.
  std::unique_ptr<HttpResponse> held_head_;
  Session session_;
  std::optional<EmulationInbox> inbox_;  // Only for two-way streams; set once connected.
};

}  // namespace gyre
