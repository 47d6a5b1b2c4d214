#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "server/net/socket.hpp"

namespace gyre::testing {

/// A socket in memory. The test plays the peer.
struct FakeSocket : Socket {
  /// Makes `bytes` arrive, and tells the listener if it is waiting for them.
  void deliver(std::string_view bytes) {
    arrived += bytes;
    if (std::exchange(awaits_input, false)) listener().on_readable();
  }

  std::optional<std::size_t> read(std::span<char> buffer) override {
    if (arrived.empty() && has_left) return std::nullopt;
    const std::size_t size = arrived.copy(buffer.data(), buffer.size());
    arrived.erase(0, size);
    return size;
  }
  void await_readable() override { awaits_input = true; }
  std::optional<std::size_t> write(std::string_view bytes) override {
    if (is_full) return 0;
    written += bytes;
    return bytes.size();
  }
  void await_writable() override {}
  void finish_writing() override {}
  bool peer_left() const override { return has_left; }
  std::string peer_address() const override { return {}; }

  std::string arrived;  ///< What has not been read yet.
  bool awaits_input = false;
  std::string written;
  bool is_full = false;
  bool has_left = false;
};

}  // namespace gyre::testing
