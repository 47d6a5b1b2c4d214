#include "bench/load/inflate.hpp"

#include <zlib.h>

#include <array>
#include <string_view>

namespace gyre::load {
namespace {

/// One for each thread, because setting it up costs more than a small message does.
struct Inflater {
  Inflater() { inflateInit2(&stream, -MAX_WBITS); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream); }

  z_stream stream{};
  std::string input;
  std::array<char, 16 << 10> output{};
};

}  // namespace

bool inflate_message(std::string& message, std::size_t max_bytes) {
  thread_local Inflater inflater;
  auto& [stream, input, output] = inflater;
  // The sender has removed these four bytes from the end (RFC 7692, section 7.2.1).
  input.assign(message).append(std::string_view{"\0\0\xff\xff", 4});
  message.clear();
  inflateReset(&stream);
  stream.next_in = reinterpret_cast<Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  do {
    stream.next_out = reinterpret_cast<Bytef*>(output.data());
    stream.avail_out = static_cast<uInt>(output.size());
    const int status = inflate(&stream, Z_SYNC_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) return false;
    message.append(output.data(), output.size() - stream.avail_out);
    if (message.size() > max_bytes) return false;
  } while (stream.avail_out == 0);
  return true;
}

}  // namespace gyre::load
