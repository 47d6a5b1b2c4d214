#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "bench/load/client.hpp"
#include "bench/load/traffic.hpp"

namespace gyre::load {

/// A client of the JSON protocol, whose behaviour is given by callbacks. It starts to connect when
/// it is made, and must not be destroyed from one of its callbacks.
///
/// Ownership: borrows the poller and `server`.
class JsonClient final : public Client {
 public:
  /// `connect` is the body of its connect command.
  JsonClient(Poller& poller, const ServerAccess& server, std::string_view connect,
             std::span<const std::string> channels = {});
  /// For a one-way stream, which takes no command().
  JsonClient(Poller& poller, const ServerAccess& server, ClientHandshake handshake);

  /// Sends a command, such as `"history":{"channel":"news"}`. An error reply closes the client.
  void command(std::string_view member);
  /// Whether `message` is the reply to a command(), and no error.
  static bool is_reply(std::string_view message);

  /// Returns whether it has dealt with the message. The protocol gets the others.
  std::function<bool(std::string_view message)> on_message;
  /// Called once the WebSocket is open.
  std::function<void()> on_open;
  /// Called once the connect and the first subscribes are answered.
  std::function<void()> on_connected;
  /// Without it, the poll throws when the server closes, refuses or unsubscribes the client.
  std::function<void(const std::string& reason)> on_closed;

 private:
  bool deliver(std::string_view message) override { return on_message && on_message(message); }
  void on_upgraded() override;
  void on_joined() override;
  void on_lost(const std::string& reason) override;
};

/// The body of a connect command. `user` is both the subject and the id of its token.
std::string connect_as(std::string_view user, const Target& target);

}  // namespace gyre::load
