#pragma once

#include <cstddef>
#include <string_view>

namespace gyre {

/// Limits how much input one of Beast's HTTP parsers sees at a time. One object serves one message.
/// The server and the HTTP client both use it.
///
/// Beast's own header limit restarts at each call, so a head that arrives in pieces can exceed it.
/// Beast also has no limit for a chunk's header or the trailers, where a field of 64 KiB makes it
/// throw.
class ParserWindow {
 public:
  /// The limit for the whole head, for a chunk's header, and for the trailers.
  static constexpr std::size_t kBytes = std::size_t{64} << 10;

  /// The part of `input` to give to the parser. Empty if more input must arrive first.
  std::string_view visible_part(const auto& parser, std::string_view input) {
    if (!parser.is_header_done()) return input.substr(0, kBytes - consumed_);
    consumed_ = 0;
    // Beast 1.81 fails an assertion on an incomplete last chunk. Waiting is safe, because more
    // bytes must follow any input that starts like this.
    constexpr std::string_view kNoChunks = "0\r\n\r\n";
    if (parser.chunked() && input.size() < kNoChunks.size() && input.starts_with("0\r\n"))
      return {};
    return input.substr(0, kBytes);
  }

  /// Records how many bytes the parser has consumed.
  void advance(std::size_t bytes) { consumed_ += bytes; }

  /// Call when the parser needs more than the `unused` bytes. True if that would exceed the limit.
  bool is_full(std::size_t unused) const { return consumed_ + unused >= kBytes; }

 private:
  std::size_t consumed_ = 0;
};

}  // namespace gyre
