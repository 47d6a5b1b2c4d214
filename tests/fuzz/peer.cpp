#include "tests/fuzz/peer.hpp"

#include <algorithm>

#include "tests/fuzz/targets.hpp"
#include "tests/fuzz/transcript.hpp"

namespace gyre::fuzz {

class Peer::End final : public Socket {
 public:
  explicit End(Peer& peer) : peer_{peer} { peer_.end_ = this; }
  ~End() override { peer_.end_ = nullptr; }

  void poll() {
    if (!turn_.pending() && (is_readable() || is_writable())) peer_.stepper_.loop.defer(turn_);
  }

  std::optional<std::size_t> read(std::span<char> buffer) override {
    require(!buffer.empty(), "a read has room");
    if (peer_.left_ && peer_.unread_.empty()) return std::nullopt;
    const std::size_t size = peer_.unread_.copy(buffer.data(), buffer.size());
    peer_.unread_.erase(0, size);
    return size;
  }

  void await_readable() override {
    awaits_input_ = true;
    poll();
  }

  std::optional<std::size_t> write(std::string_view bytes) override {
    if (peer_.stalled_ || peer_.left_) peer_.refused_bytes_ = true;
    if (peer_.left_) return std::nullopt;
    if (peer_.stalled_) return 0;
    peer_.received_ += bytes;
    return bytes.size();
  }

  void await_writable() override {
    awaits_output_ = true;
    poll();
  }

  void finish_writing() override {}
  bool peer_left() const override { return peer_.left_; }
  std::string peer_address() const override { return "127.0.0.1"; }

 private:
  bool is_readable() const { return awaits_input_ && (peer_.left_ || !peer_.unread_.empty()); }
  bool is_writable() const { return awaits_output_ && (peer_.left_ || !peer_.stalled_); }

  // Reports one event per turn, as its last action, because the listener may destroy the socket.
  void report() {
    if (is_writable()) {
      awaits_output_ = false;
      poll();
      return listener().on_writable();
    }
    if (!is_readable()) return;
    awaits_input_ = false;
    listener().on_readable();
  }

  Peer& peer_;
  bool awaits_input_ = false;
  bool awaits_output_ = false;
  Timer turn_{Waker::to<&End::report>(*this)};
};

std::unique_ptr<Socket> Peer::socket() { return std::make_unique<End>(*this); }

void Peer::run_server() {
  if (end_ != nullptr) end_->poll();
  stepper_.settle();
}

void Peer::send(std::string_view bytes) {
  if (!left_) unread_ += bytes;
  run_server();
}

void Peer::upgrade(std::string_view endpoint) {
  send("GET /connection/" + std::string{endpoint} +
       " HTTP/1.1\r\nHost: a\r\nX-User: u\r\nConnection: upgrade\r\nUpgrade: websocket\r\n"
       "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n");
}

void Peer::send_frame(char first_byte, std::string_view payload) {
  constexpr std::size_t kMasked = 0x80;
  constexpr std::size_t kTwoByteLength = 126;
  payload = payload.substr(0, 0xFFFF);
  const std::size_t size = payload.size();
  std::string frame{first_byte, static_cast<char>(kMasked | std::min(size, kTwoByteLength))};
  if (size >= kTwoByteLength) frame += {static_cast<char>(size >> 8), static_cast<char>(size)};
  send(frame.append(4, '\0').append(payload));  // A mask of zeros changes nothing.
}

void Peer::send_command(proto::Format format, const proto::Command& command) {
  std::string bytes;
  require(proto::encode(format, command, bytes), "the command can be written");
  send_frame(format == proto::Format::json ? kText : kBinary, bytes);
}

void Peer::toggle_stall() {
  stalled_ = !stalled_;
  run_server();
}

void Peer::hang_up() {
  left_ = true;
  run_server();
}

void Peer::check_received() const { check_transcript(received_, refused_bytes_); }

}  // namespace gyre::fuzz
