#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "bench/floor/messages.hpp"

namespace gyre::floor {

/// A server on plain epoll that does only what no server can leave out: it reads a publication and
/// writes it to each subscriber. Its cost is what a real server's is compared with.
///
/// A channel's messages of one turn become one frame, and a connection gets one send for all of its
/// channels. A connection in one channel is sent that frame itself, so a further message in the
/// frame costs no work per subscriber. It bounds CPU time, not latency: nothing interrupts a flush.
///
/// It authenticates nobody, and so listens on 127.0.0.1 only.
class Floor {
 public:
  /// Port 0 is any free one. Throws std::system_error.
  explicit Floor(std::uint16_t port);

  std::uint16_t port() const { return port_; }
  /// Pings all clients at once in every `ping_interval`, unless that is zero. No pong is checked.
  [[noreturn]] void serve(std::chrono::milliseconds ping_interval);

 private:
  /// The subscribers of one channel in one encoding.
  struct Audience {
    Encoding encoding = Encoding::json;
    std::vector<int> sockets;
    std::string pushes;  // Since the last flush.
  };

  struct Subscription {
    Audience* audience;
    std::size_t position;  // In its sockets.
  };

  struct Connection {
    bool upgraded = false;
    bool awaits_room = false;
    bool awaits_flush = false;  // It has published, and the reply shares a send with the push.
    Encoding encoding = Encoding::json;
    std::vector<Subscription> subscriptions;
    std::string input;
    std::string output;
  };

  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  /// Returns whether anything happened.
  bool poll(int timeout_ms);
  void accept_all();
  void drop(int socket);
  void watch(int operation, int socket, std::uint32_t events) const;

  void receive(int socket);
  void read_requests(Connection& connection, std::string_view& input);
  void read_frames(int socket, std::string_view& input);
  void subscribe(int socket, std::string_view channel);
  void publish(const Publication& publication);

  void ping_all();
  void flush();
  void send(int socket, std::string_view bytes);
  void send_output(int socket);

  int listener_;
  int epoll_;
  std::uint16_t port_ = 0;
  std::vector<Connection> connections_;  // By descriptor.
  std::unordered_map<std::string, std::array<Audience, 2>, NameHash, std::equal_to<>> channels_;

  std::vector<Audience*> pending_;  // Those with pushes.
  std::size_t pending_sends_ = 0;
  std::vector<int> gathering_;  // Connections whose output this flush has begun.

  // Kept for their capacity.
  std::vector<char> received_ = std::vector<char>(256 << 10);
  std::string outgoing_;
  std::string commands_;
  std::string replies_;
};

}  // namespace gyre::floor
