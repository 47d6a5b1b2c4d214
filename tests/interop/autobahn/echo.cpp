// Sends every message back, through the server's own WebSocket class, writer and compression.
// Listens on a free port of 127.0.0.1, prints the port, and runs until SIGTERM or SIGINT.

#include <csignal>
#include <cstdio>
#include <deque>
#include <memory>
#include <utility>

#include "server/http/http_connection.hpp"
#include "server/net/tcp_listener.hpp"
#include "server/runtime/loop_threads.hpp"
#include "server/transport/deflating_framing.hpp"
#include "server/transport/handshake.hpp"
#include "server/transport/websocket.hpp"

namespace gyre {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxMessageBytes = std::size_t{16} << 20;  // The suite's largest.

const WriterConfig kWriter{
    .max_queue_bytes = 4 * kMaxMessageBytes, .max_frame_messages = 1, .write_timeout = 60s};

// A client of the protocol gets one type of message; an echo has the type of what it answers.
class EchoFraming : public Framing {
 public:
  explicit EchoFraming(bool compressed) : compressed_{compressed} {}

  void expect(Opcode opcode) { opcodes_.push_back(opcode); }

  void append_frame(std::string& out, std::span<const Packet> packets) const final {
    const Opcode opcode = opcodes_.front();
    opcodes_.pop_front();
    if (compressed_) return DeflatingFraming{opcode, "", {}}.append_frame(out, packets);
    WebSocketFraming{opcode, ""}.append_frame(out, packets);
  }

 protected:
  ~EchoFraming() = default;

 private:
  bool compressed_;
  mutable std::deque<Opcode> opcodes_;  // Of the messages in the writer's queue.
};

class Echo final : private EchoFraming, public WebSocket {
 public:
  Echo(Connections& owner, Loop& loop, std::unique_ptr<Socket> socket, bool compressed)
      : EchoFraming{compressed},
        WebSocket{owner, loop, std::move(socket), kWriter, *this},
        limits_{kMaxMessageBytes, compressed ? kMaxMessageBytes : 0} {}

  void shut_down() override { finish(Writer::Pending::flush, close_frame(1001, "shutdown")); }

 private:
  MessageLimits limits() const override { return limits_; }

  bool receive(std::string_view message, bool is_text) override {
    expect(is_text ? Opcode::text : Opcode::binary);
    writer().enqueue(Packet::messages(message));
    return true;
  }

  void on_peer_gone(std::string_view /*reason*/) override {}

  void on_output_event(WriterEvent event) override {
    if (event == WriterEvent::slow) finish(Writer::Pending::drop, close_frame(1008, "slow"));
  }

  const MessageLimits limits_;
};

Route echo_route(Connections& connections) {
  Route route{.check_head = check_upgrade};
  route.take_over = [&connections](Loop& loop, const HttpRequest& request, auto socket) {
    const std::string_view extensions = negotiate_deflate(request.headers);
    auto echo = std::make_unique<Echo>(connections, loop, std::move(socket), !extensions.empty());
    echo->open(handshake_response(request, {}, extensions));
    connections.adopt(std::move(echo));
  };
  return route;
}

int run() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const SystemClock clock;
  LoopThreads threads{clock, 1};
  Connections connections{1};
  Router router;
  router.add("/echo", echo_route(connections));
  TcpListener listener{threads.loops(), "127.0.0.1", 0, [&](Loop& loop, auto socket) {
                         serve_http(connections, loop, router, std::move(socket));
                       }};
  std::printf("%d\n", listener.port());
  std::fflush(stdout);
  listener.start();
  threads.start();

  int signal = 0;
  sigwait(&signals, &signal);
  const auto shut_down = [&](Loop& loop, Task done) {
    listener.close();
    connections.shut_down(loop, std::move(done));
  };
  const bool drained = threads.run_on_each(shut_down, clock.now() + 10s);
  threads.stop();
  return drained ? 0 : 1;
}

}  // namespace
}  // namespace gyre

int main() { return gyre::run(); }
