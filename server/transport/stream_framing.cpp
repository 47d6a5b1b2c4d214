#include "server/transport/stream_framing.hpp"

#include <array>
#include <charconv>

#include "util/strings.hpp"

namespace gyre {
namespace {

constexpr std::string_view kEventStart = "data: ";

void append_chunk_header(std::string& out, std::size_t size) {
  std::array<char, 2 * sizeof size> digits{};
  out.append(digits.begin(), std::to_chars(digits.begin(), digits.end(), size, 16).ptr) += "\r\n";
}

template <StreamFormat Format>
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
      for (const Packet& packet : packets) size += framed_size(packet);
      append_chunk_header(out, size);
    }
    for (const Packet& packet : packets) append_packet(out, packet);
    if (chunked_) out += "\r\n";
  }

  FrameRest start_frame(std::string& out, const Packet& large) const override {
    if (chunked_) append_chunk_header(out, large.prefix().size() + framed_size(large));
    if (kIsEvents) out += kEventStart;
    out += large.prefix();
    return {large.bytes(), chunked_ ? kEndWithChunkEnd : kEnd};
  }

 private:
  static constexpr bool kIsEvents = Format == StreamFormat::events;
  // What follows a packet's last message, with and without the line break that ends a chunk.
  static constexpr std::string_view kEndWithChunkEnd =
      kIsEvents ? "\n\n\r\n" : (Format == StreamFormat::lines ? "\n\r\n" : "\r\n");
  static constexpr std::string_view kEnd = kEndWithChunkEnd.substr(0, kEndWithChunkEnd.size() - 2);

  constexpr explicit StreamFraming(bool chunked) : chunked_{chunked} {}

  static std::size_t framed_size(const Packet& packet) {
    if (!kIsEvents) return packet.bytes().size() + kEnd.size();
    const std::size_t count = packet.message_count();
    return packet.bytes().size() - (count - 1) + count * (kEventStart.size() + kEnd.size());
  }

  // A packet's JSON messages are separated by line feeds. In SSE, each becomes its own event.
  static void append_packet(std::string& out, const Packet& packet) {
    std::string_view rest = packet.bytes();
    if (kIsEvents) {
      for (std::size_t left = packet.message_count(); left > 1; --left) {
        out.append(kEventStart).append(take_until("\n", rest)).append(kEnd);
      }
      out += kEventStart;
    }
    out += rest;
    for (const char byte : kEnd) out += byte;
  }

  bool chunked_;
};

}  // namespace

const Framing& stream_framing(StreamFormat format, bool chunked) {
  using enum StreamFormat;
  if (format == events) return StreamFraming<events>::get(chunked);
  if (format == lines) return StreamFraming<lines>::get(chunked);
  return StreamFraming<protobuf>::get(chunked);
}

std::string_view content_type_of(StreamFormat format) {
  if (format == StreamFormat::events) return "text/event-stream; charset=utf-8";
  if (format == StreamFormat::lines) return "text/plain; charset=utf-8";
  return "application/octet-stream";
}

// An empty line is not an event, but it makes proxies and browsers pass on the response's head.
std::string_view stream_prologue(StreamFormat format, bool chunked) {
  if (format != StreamFormat::events) return {};
  return chunked ? "2\r\n\r\n\r\n" : "\r\n";
}

}  // namespace gyre
