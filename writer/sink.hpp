#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "writer/packet.hpp"

namespace gyre {

/// Where a writer's bytes go: a socket, or a layer over one that encrypts.
class Sink {
 public:
  /// Takes as much of `bytes` as it can without blocking and returns how much that was, or nothing
  /// if the connection is broken. The rest is offered again, possibly with more behind it.
  virtual std::optional<std::size_t> write(std::string_view bytes) = 0;

  /// As write(), for bytes that lie in several places.
  virtual std::optional<std::size_t> write_parts(std::span<const std::string_view, 3> parts) {
    std::size_t total = 0;
    for (const std::string_view part : parts) {
      if (part.empty()) continue;
      const std::optional<std::size_t> taken = write(part);
      if (!taken) return std::nullopt;
      total += *taken;
      if (*taken < part.size()) break;
    }
    return total;
  }

  /// Asks for one call of Writer::on_writable() when the sink can take bytes again.
  virtual void await_writable() = 0;

  /// While the limit is on, the sink refuses bytes once a few thousand are unsent. Without it, a
  /// socket may take megabytes.
  virtual void limit_send_buffer(bool /*on*/) {}

  /// How many more bytes the sink would take if the node were not short of memory. They do not
  /// count against the peer.
  virtual std::size_t withheld_capacity() const { return 0; }

  /// The memory that it holds for bytes that it has not been able to pass on.
  virtual std::size_t buffered_bytes() const { return 0; }

  // The next three let a host send for many sinks at once, bypassing write().

  /// The socket's descriptor, if it may be sent to directly now.
  virtual std::optional<int> descriptor() const { return std::nullopt; }
  /// Returns `bytes` themselves, or else the ciphertext of their first part, which is valid until
  /// the next call on any sink of this thread. The next call on this one is on_sent_directly().
  virtual std::string_view encrypt(std::string_view bytes) { return bytes; }
  /// `offered` is the result of encrypt(), of which the socket has taken `sent` bytes. Returns how
  /// many of the caller's bytes that amounts to. The rest must be offered to write().
  virtual std::size_t on_sent_directly(std::string_view /*offered*/, std::size_t sent) {
    return sent;
  }

 protected:
  ~Sink() = default;
};

/// The bytes that a transport puts around messages. A stateless one serves all connections. One
/// that belongs to a connection sees each packet that is sent once, in order.
class Framing {
 public:
  /// Appends one frame holding the messages of `packets`, none of which is verbatim. It may
  /// make more than one, so as to send a packet's second form.
  virtual void append_frame(std::string& out, std::span<const Packet> packets) const = 0;

  /// What follows the start of a frame.
  struct FrameRest {
    std::string_view body;  ///< The packet's bytes, or its second form.
    std::string_view end;   ///< A string literal.
  };

  /// Appends the start of the frame of one large packet, with the packet's prefix, and returns the
  /// rest without copying it. By default it appends the whole frame.
  virtual FrameRest start_frame(std::string& out, const Packet& large) const {
    const Packet whole = Packet::messages(std::string{large.prefix()}.append(large.bytes()));
    append_frame(out, {&whole, 1});
    return {};
  }

 protected:
  ~Framing() = default;
};

}  // namespace gyre
