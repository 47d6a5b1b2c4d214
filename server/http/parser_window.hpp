#pragma once

#include <cstddef>
#include <string_view>

namespace gyre {

/// Says how much of the input one of Beast's HTTP parsers may see, for one message.
///
/// Beast's own header limit counts anew at each call, so a head that comes in pieces can pass it.
/// And it has none for a chunk's header or the trailers, where a field of 64 KiB makes it throw.
class ParserWindow {
 public:
  /// Of the whole head, of a chunk's header, and of the trailers.
  static constexpr std::size_t kBytes = std::size_t{64} << 10;

  /// Empty if the parser must wait for more.
  std::string_view offer(const auto& parser, std::string_view input) {
    if (!parser.is_header_done()) return input.substr(0, kBytes - taken_);
    taken_ = 0;
    // Beast 1.81 fails an assertion on a part of this. Whatever it is a part of, more must follow.
    constexpr std::string_view kNoChunks = "0\r\n\r\n";
    if (parser.chunked() && input.size() < kNoChunks.size() && input.starts_with("0\r\n"))
      return {};
    return input.substr(0, kBytes);
  }

  /// The parser has used so much of the offer.
  void advance(std::size_t bytes) { taken_ += bytes; }

  /// When the parser needs more than the `unused` bytes: whether that is past the bound.
  bool is_full(std::size_t unused) const { return taken_ + unused >= kBytes; }

 private:
  std::size_t taken_ = 0;
};

}  // namespace gyre
