#include "server/transport/monitor_stream.hpp"

#include <utility>

#include "server/transport/frames.hpp"

namespace gyre {
namespace {

const WriterConfig kMonitorWriter{.max_queue_bytes = MonitorStream::kMaxQueueBytes,
                                  .write_timeout = std::chrono::seconds{30}};

const Framing& framing_for(const MonitorRequest& request) {
  static const WebSocketFraming kWebSocket{Opcode::text, "\n"};
  if (!request.handshake.empty()) return kWebSocket;
  return stream_framing(StreamFormat::lines, !request.http.http_1_0);
}

}  // namespace

MonitorStream::MonitorStream(MonitorRequest& request)
    : ResponseStream{request.connections, request.loop,        std::move(request.socket),
                     kMonitorWriter,      StreamFormat::lines, !request.http.http_1_0,
                     framing_for(request)},
      is_authorized_{std::move(request.is_authorized)},
      handshake_{std::move(request.handshake)} {}

void MonitorStream::open() {
  // Otherwise the kernel would buffer megabytes of old lines for a reader that falls behind.
  writer().sink().limit_send_buffer(true);
  if (handshake_.empty()) {
    begin({});
  } else {
    begin_websocket(handshake_);
  }
  home().schedule(period_, kPeriod);
}

void MonitorStream::send_line(std::string_view line) {
  has_sent_in_period_ = true;
  writer().enqueue(Packet::messages(line));
}

void MonitorStream::shut_down() {
  stop(Writer::Pending::flush, "the node is shutting down");
  // A reader that has stopped reading, as on a laptop that sleeps, must not hold up the exit.
  if (writer().blocked()) destroy_later();
}

void MonitorStream::end_period() {
  home().schedule(period_, kPeriod);
  if (!is_authorized_()) return stop(Writer::Pending::flush, "the credentials are no longer valid");
  if (!has_sent_in_period_) send_line("{}");
  on_period_end();
  has_sent_in_period_ = false;
}

void MonitorStream::stop(Writer::Pending pending, std::string_view reason) {
  if (is_open()) {
    period_.cancel();
    on_stop(reason);
  }
  finish(pending);
}

void MonitorStream::on_output_event(WriterEvent event) {
  if (event == WriterEvent::slow) stop(Writer::Pending::drop, "the reader is too slow");
}

}  // namespace gyre
