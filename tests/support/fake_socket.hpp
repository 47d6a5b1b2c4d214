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
  /// Completes the pending read with as much of `bytes` as fits, and returns how much that was.
  std::size_t deliver(std::string_view bytes) {
    const std::span<char> buffer = std::exchange(pending_read, {});
    const std::size_t size = bytes.copy(buffer.data(), buffer.size());
    listener().on_read(size);
    return size;
  }

  void read(std::span<char> buffer) override { pending_read = buffer; }
  std::size_t read_now(std::span<char> buffer) override {
    const std::size_t size = arrived.copy(buffer.data(), buffer.size());
    arrived.erase(0, size);
    return size;
  }
  std::optional<std::size_t> write(std::string_view bytes) override {
    if (is_full) return 0;
    written += bytes;
    return bytes.size();
  }
  void await_writable() override {}
  void finish_writing() override {}
  bool peer_left() const override { return has_left; }
  std::string peer_address() const override { return {}; }

  std::span<char> pending_read;
  std::string arrived;  ///< What read_now() finds.
  std::string written;
  bool is_full = false;
  bool has_left = false;
};

}  // namespace gyre::testing
