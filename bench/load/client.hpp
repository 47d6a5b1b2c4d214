#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "bench/load/dialect.hpp"
#include "bench/load/link.hpp"

namespace gyre::load {

/// A WebSocket client of any dialect. It greets the server and answers its pings.
///
/// Ownership: borrows the dialect.
class Client : public Link, Inbox {
 public:
  Client(Poller& poller, const Endpoint& endpoint, const Dialect& dialect, Greeting greeting);

  /// Connects. Ends in on_joined() or on_lost().
  void join();
  /// Whether the server has confirmed all of the greeting.
  bool has_joined() const { return upgraded_ && greeting_.confirmations == 0; }

 protected:
  virtual void on_upgraded() {}
  virtual void on_joined() = 0;
  void on_input(std::string_view& input) override;

 private:
  void upgrade(const HttpMessage& response);
  void read_frame(const Frame& frame);
  void read_data(const Frame& frame);

  void confirm() override;
  void answer(Opcode opcode, std::string_view payload) override;
  void dismiss(const std::string& reason) override;

  const Dialect& dialect_;
  bool upgraded_ = false;
  std::string unread_;  // Fragments, and what the dialect has left.
  Greeting greeting_;
};

}  // namespace gyre::load
