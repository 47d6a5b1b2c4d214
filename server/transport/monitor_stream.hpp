#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "server/transport/response_stream.hpp"

namespace gyre {

/// An operator's request for a MonitorStream, which has passed its route's checks.
struct MonitorRequest {
  Connections& connections;
  Loop& loop;
  const HttpRequest& http;
  std::unique_ptr<Socket> socket;
  /// Called on the loop in every period. The stream ends when it returns false.
  std::function<bool()> is_authorized;
  /// For a WebSocket, the response that accepts it. Each of its messages holds whole lines.
  std::string handshake = {};
};

/// Streams lines of JSON to an operator who watches the server, as a tail or a trace does. A period
/// in which there was no line ends with `{}`, which shows that the stream is alive.
///
/// Threads: its loop's. Ownership: as for any Connection.
class MonitorStream : public ResponseStream {
 public:
  static constexpr std::chrono::seconds kPeriod{1};
  /// The stream ends when more than this waits for the reader.
  static constexpr std::size_t kMaxQueueBytes = std::size_t{2} << 20;

  void shut_down() final;

 protected:
  /// Takes the request's socket. The subclass must call open() or refuse().
  explicit MonitorStream(MonitorRequest& request);

  void open();
  /// True from open() until the stream ends.
  bool is_open() const { return period_.pending(); }
  void send_line(std::string_view line);

 private:
  virtual void on_period_end() {}
  /// The server is ending the stream. The subclass may still send its last lines.
  virtual void on_stop(std::string_view reason) = 0;

  void end_period();
  void stop(Writer::Pending pending, std::string_view reason);
  void on_peer_gone() final { period_.cancel(); }
  void on_output_event(WriterEvent event) final;

  const std::function<bool()> is_authorized_;
  const std::string handshake_;
  bool has_sent_in_period_ = false;
  Timer period_{Waker::to<&MonitorStream::end_period>(*this)};
};

}  // namespace gyre
