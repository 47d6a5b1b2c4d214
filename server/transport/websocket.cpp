#include "server/transport/websocket.hpp"

#include <utility>

#include "server/runtime/loop.hpp"
#include "server/transport/frames.hpp"

namespace gyre {
namespace {

// While reading is paused, how often to check whether the peer has disconnected.
constexpr std::chrono::seconds kHangUpCheckInterval{1};

// The memory of a queued pong in addition to its own bytes, which may be as few as two.
constexpr std::size_t kPongOverheadBytes = 64;

}  // namespace

WebSocket::WebSocket(Connections& owner, Loop& loop, std::unique_ptr<Socket> socket,
                     const WriterConfig& config, const Framing& framing)
    : Connection{owner, loop},
      LoopWriter{loop, config, framing, *socket},
      socket_{std::move(socket)} {
  socket_->set_listener(*this);
}

void WebSocket::open(std::string_view response) {
  send_now(response);
  socket_->await_readable();
}

void WebSocket::on_readable() {
  if (destroy_pending()) return;
  holds_input_ = writer().blocked() && pong_bytes_ > writer().config().max_reply_bytes();
  if (holds_input_) return;
  if (!reader_) {
    FrameListener& self = *this;
    reader_ = std::make_unique<FrameReader>(loop(), *socket_, self, limits(),
                                            connections().budget().unfinished_input(loop()));
  }
  reader_->on_readable(std::exchange(is_new_, false));
}

// The peer will send no close frame, and cannot read ours.
void WebSocket::on_hang_up() {
  hung_up_ = has_deadline_ = true;
  loop().dispatch(Work::close, timer());
}

void WebSocket::on_writable() {
  writer().on_writable();
  if (writer().blocked()) return;
  pong_bytes_ = 0;
  if (holds_input_) on_readable();
}

bool WebSocket::on_message(std::string_view message, bool is_text) {
  if (finishing_ || receive(message, is_text)) return true;
  paused_ = true;
  if (!has_deadline_) loop().schedule(timer(), kHangUpCheckInterval);
  return false;
}

void WebSocket::resume_reading() {
  if (!std::exchange(paused_, false)) return;
  if (!has_deadline_) timer_.cancel();
  reader_->read_message();
}

void WebSocket::send_now(std::string_view bytes) {
  if (writer().enqueue(Packet::verbatim(bytes))) writer().flush();
  if (!writer().blocked()) return;
  pong_bytes_ += static_cast<std::uint32_t>(bytes.size() + kPongOverheadBytes);
}

void WebSocket::on_input_end(std::string_view reason, Packet close_frame) {
  if (const auto status = close_frame && !finishing_ ? status_of(close_frame) : std::nullopt) {
    if (*status >= kProtocolError && *status <= kInternalError) on_error_status(*status, reason);
  }
  if (close_frame) finish(Writer::Pending::flush, std::move(close_frame));
  input_ended_ = true;
  on_peer_gone(reason);
  finishing_ ? linger_if_done() : destroy_later();
}

void WebSocket::on_evicted() {
  destroy_later();
  on_peer_gone("others needed the memory of its input");
}

void WebSocket::finish(Writer::Pending pending, Packet close_frame) {
  if (std::exchange(finishing_, true)) return;
  awaits_close_frame_ = static_cast<bool>(close_frame);
  writer().close(pending, std::move(close_frame));
  close_after(writer().config().write_timeout + Connections::kLingerTimeout);
}

void WebSocket::close_after(Duration delay) {
  has_deadline_ = true;
  if (!hung_up_) loop().schedule(timer(), delay);
}

void WebSocket::on_writer_event(WriterEvent event) {
  on_output_event(event);
  if (event == WriterEvent::slow) return;
  if (event != WriterEvent::finished || hung_up_) return destroy_later();

  output_ended_ = true;
  if (!awaits_close_frame_) socket_->finish_writing();
  close_after(Connections::kLingerTimeout);
  linger_if_done();
}

void WebSocket::linger_if_done() {
  if (!input_ended_ || !output_ended_ || destroy_pending()) return;
  connections().linger(loop(), std::move(socket_));
  destroy_later();
}

void WebSocket::on_timer() {
  if (destroy_pending()) return;
  if (!has_deadline_ && !socket_->peer_left())
    return loop().schedule(timer(), kHangUpCheckInterval);
  destroy_later();
  on_peer_gone(has_deadline_ && !hung_up_ ? "its time was up" : "it hung up");
}

}  // namespace gyre
