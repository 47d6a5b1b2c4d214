#include "server/transport/response_stream.hpp"

#include <array>
#include <string>
#include <utility>

#include "server/transport/frames.hpp"

namespace gyre {
namespace {

// The socket serves no further request. Without this header, a client could send one and lose it.
constexpr std::string_view kConnectionClose = "Connection: close\r\n";

// These keep caches, nginx and content-sniffing browsers from holding back any of the body.
constexpr std::string_view kNoBufferingHeaders =
    "Cache-Control: private, no-cache, no-store, must-revalidate, max-age=0\r\n"
    "Pragma: no-cache\r\n"
    "Expire: 0\r\n"
    "X-Accel-Buffering: no\r\n"
    "X-Content-Type-Options: nosniff\r\n";

}  // namespace

ResponseStream::ResponseStream(Connections& owner, Loop& loop, std::unique_ptr<Socket> socket,
                               const WriterConfig& config, StreamFormat format, bool chunked,
                               const Framing& framing)
    : Connection{owner, loop},
      LoopWriter{loop, config, framing, *socket},
      socket_{std::move(socket)},
      format_{format},
      chunked_{chunked} {
  socket_->set_listener(*this);
  socket_->await_readable();
}

void ResponseStream::begin(HttpResponse head) {
  head.content_type = content_type_of(format_);
  std::string bytes;
  head.append_head(bytes);
  bytes.append(kNoBufferingHeaders).append(kConnectionClose);
  if (chunked_) bytes += "Transfer-Encoding: chunked\r\n";
  bytes.append("\r\n").append(stream_prologue(format_, chunked_));
  write_head(bytes);
}

void ResponseStream::begin_websocket(std::string_view handshake) {
  is_websocket_ = true;
  write_head(handshake);
}

void ResponseStream::write_head(std::string_view bytes) {
  began_ = writer().enqueue(Packet::verbatim(bytes));
  // Flushed now, so that it is not dropped with the queue of a slow client.
  if (began_) writer().flush();
}

void ResponseStream::finish(Writer::Pending pending) {
  if (began_ && is_websocket_) return end_with(pending, whole_frame(Opcode::close, {}));
  end_with(pending, began_ && chunked_ ? Packet::verbatim(kLastChunk) : Packet{});
}

void ResponseStream::refuse(const HttpResponse& response) {
  std::string bytes;
  response.append_head(bytes);
  bytes += kConnectionClose;
  if (response.status == 204 || response.status == 304) {
    bytes += "\r\n";
  } else {
    response.append_sized_body(bytes);
  }
  end_with(Writer::Pending::drop, Packet::verbatim(bytes));
}

void ResponseStream::end_with(Writer::Pending pending, Packet last_bytes) {
  if (std::exchange(finishing_, true)) return;
  writer().close(pending, std::move(last_bytes));
  loop().schedule(deadline_, writer().config().write_timeout + Connections::kLingerTimeout);
}

// The socket is read only to notice a disconnect. A browser that closes a WebSocket sends a close
// frame, which is its only frame, and then waits for the server to disconnect.
void ResponseStream::on_readable() {
  std::array<char, 1024> input;
  const auto size = socket_->read(input);
  hung_up_ =
      !size || (is_websocket_ && *size > 0 && opcode_of({input.data(), *size}) == Opcode::close);
  loop().dispatch(hung_up_ ? Work::close : Work::input, after_read_);
}

void ResponseStream::after_read() {
  if (!hung_up_) return socket_->await_readable();
  destroy_later();
  on_peer_gone();
}

void ResponseStream::on_writer_event(WriterEvent event) {
  on_output_event(event);
  if (event == WriterEvent::slow) return;
  if (event != WriterEvent::finished || hung_up_) return destroy_later();

  socket_->finish_writing();
  loop().schedule(deadline_, Connections::kLingerTimeout);
}

}  // namespace gyre
