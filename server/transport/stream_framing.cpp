#include "server/transport/stream_framing.hpp"

#include <array>
#include <charconv>

namespace gyre {
namespace {

// A layout puts a packet's messages in a body, and knows beforehand how long they will be there.
// It puts kOpening before a message and kClosing after it. kLastInChunk also ends the chunk.

struct Events {
  static constexpr std::string_view kOpening = "data: ";
  static constexpr std::string_view kClosing = "\n\n";
  static constexpr std::string_view kLastInChunk = "\n\n\r\n";

  static std::size_t size(const Packet& packet) {
    const std::size_t count = packet.message_count();
    return packet.bytes().size() - (count - 1) + count * (kOpening.size() + kClosing.size());
  }

  static void append(std::string& out, const Packet& packet) {
    std::string_view rest = packet.bytes();
    for (std::size_t left = packet.message_count(); left > 1; --left) {
      const std::size_t end = rest.find('\n');
      out.append(kOpening).append(rest.substr(0, end)).append(kClosing);
      rest.remove_prefix(end + 1);
    }
    out.append(kOpening).append(rest).append(kClosing);
  }
};

struct Lines {
  static constexpr std::string_view kOpening{};
  static constexpr std::string_view kClosing = "\n";
  static constexpr std::string_view kLastInChunk = "\n\r\n";

  static std::size_t size(const Packet& packet) { return packet.bytes().size() + 1; }
  static void append(std::string& out, const Packet& packet) { out.append(packet.bytes()) += '\n'; }
};

struct Bare {
  static constexpr std::string_view kOpening{};
  static constexpr std::string_view kClosing{};
  static constexpr std::string_view kLastInChunk = "\r\n";

  static std::size_t size(const Packet& packet) { return packet.bytes().size(); }
  static void append(std::string& out, const Packet& packet) { out += packet.bytes(); }
};

void append_chunk_header(std::string& out, std::size_t size) {
  std::array<char, 2 * sizeof size> digits{};
  out.append(digits.begin(), std::to_chars(digits.begin(), digits.end(), size, 16).ptr) += "\r\n";
}

template <class Layout>
class StreamFraming final : public Framing {
 public:
  static const Framing& get(bool chunked) {
    static constexpr StreamFraming kChunked{true};
    static constexpr StreamFraming kPlain{false};
    return chunked ? kChunked : kPlain;
  }

  void append_frame(std::string& out, std::span<const Packet> packets) const override {
    if (chunked_) {
      std::size_t size = 0;
      for (const Packet& packet : packets) size += Layout::size(packet);
      append_chunk_header(out, size);
    }
    for (const Packet& packet : packets) Layout::append(out, packet);
    if (chunked_) out += "\r\n";
  }

  FrameRest start_frame(std::string& out, const Packet& large) const override {
    if (chunked_) append_chunk_header(out, large.prefix().size() + Layout::size(large));
    out.append(Layout::kOpening).append(large.prefix());
    return {large.bytes(), chunked_ ? Layout::kLastInChunk : Layout::kClosing};
  }

 private:
  constexpr explicit StreamFraming(bool chunked) : chunked_{chunked} {}

  bool chunked_;
};

}  // namespace

const Framing& stream_framing(StreamFormat format, bool chunked) {
  if (format == StreamFormat::events) return StreamFraming<Events>::get(chunked);
  if (format == StreamFormat::lines) return StreamFraming<Lines>::get(chunked);
  return StreamFraming<Bare>::get(chunked);
}

std::string_view content_type_of(StreamFormat format) {
  if (format == StreamFormat::events) return "text/event-stream; charset=utf-8";
  if (format == StreamFormat::lines) return "text/plain; charset=utf-8";
  return "application/octet-stream";
}

// An empty line is no event, but it makes proxies and browsers pass the response's head on.
std::string_view stream_prologue(StreamFormat format, bool chunked) {
  if (format != StreamFormat::events) return {};
  return chunked ? "2\r\n\r\n\r\n" : "\r\n";
}

}  // namespace gyre
