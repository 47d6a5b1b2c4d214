#include "server/transport/deflate.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <limits>
#include <map>
#include <new>

namespace gyre {
namespace {

// How a flushed block ends. The sender leaves it out, and the receiver puts it back.
constexpr std::string_view kFlushMark{"\x00\x00\xFF\xFF", 4};

constexpr int kBareStream = -MAX_WBITS;  // The largest window, and no header or checksum.
constexpr int kMemoryLevel = 8;
constexpr int kHuffmanOnly = -2;
constexpr int kBetweenBlocks = 128;  // In z_stream::data_type.
constexpr std::size_t kMaxBytesPerCall = std::numeric_limits<uInt>::max();

void set_input(z_stream& stream, std::string_view bytes) {
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
}

void set_output(z_stream& stream, char* room, std::size_t size) {
  stream.next_out = reinterpret_cast<Bytef*>(room);
  stream.avail_out = static_cast<uInt>(size);
}

class Deflater {
 public:
  explicit Deflater(int level) {
    const bool huffman = level == kHuffmanOnly;
    if (deflateInit2(&stream_, huffman ? Z_BEST_SPEED : level, Z_DEFLATED, kBareStream,
                     kMemoryLevel, huffman ? Z_HUFFMAN_ONLY : Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc{};
    }
  }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() { deflateEnd(&stream_); }

  std::optional<std::string> run(std::string_view message) {
    // If the result fills this buffer, compression has saved nothing.
    const std::size_t room = message.size() + kFlushMark.size();
    if (room > kMaxBytesPerCall) return std::nullopt;
    std::string out(room, '\0');

    deflateReset(&stream_);
    set_input(stream_, message);
    set_output(stream_, out.data(), room);
    if (deflate(&stream_, Z_SYNC_FLUSH) != Z_OK || stream_.avail_out == 0) return std::nullopt;
    out.resize(stream_.total_out - kFlushMark.size());
    return out;
  }

 private:
  z_stream stream_{};
};

class Inflater {
 public:
  Inflater() {
    if (inflateInit2(&stream_, kBareStream) != Z_OK) throw std::bad_alloc{};
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  Expected<std::string, InflateError> run(std::string_view payload, std::size_t max_bytes) {
    if (payload.size() > kMaxBytesPerCall) return InflateError::too_big;
    inflateReset(&stream_);
    std::string out;
    for (const std::string_view input : {payload, kFlushMark}) {
      if (const auto error = feed(input, out, max_bytes)) return *error;
      if (after_final_block_) return out;
    }
    if ((stream_.data_type & kBetweenBlocks) == 0) return InflateError::corrupt;  // Cut short.
    return out;
  }

 private:
  std::optional<InflateError> feed(std::string_view input, std::string& out,
                                   std::size_t max_bytes) {
    std::array<char, 16 << 10> piece;
    set_input(stream_, input);
    do {
      set_output(stream_, piece.data(), piece.size());
      const int status = inflate(&stream_, Z_SYNC_FLUSH);
      if (status == Z_MEM_ERROR) throw std::bad_alloc{};
      if (status == Z_DATA_ERROR) return InflateError::corrupt;

      const std::size_t size = piece.size() - stream_.avail_out;
      if (size > max_bytes - out.size()) return InflateError::too_big;
      out.append(piece.data(), size);

      // Unlike a zlib stream, a message may go on after a final block, and refer back into it.
      after_final_block_ = status == Z_STREAM_END;
      if (after_final_block_) inflateResetKeep(&stream_);
    } while (stream_.avail_in > 0 || (stream_.avail_out == 0 && !after_final_block_));
    return std::nullopt;
  }

  z_stream stream_{};
  bool after_final_block_ = false;
};

}  // namespace

std::optional<std::string> deflate_message(std::string_view message, int level) {
  thread_local std::map<int, Deflater> by_level;  // Each endpoint may have its own level.
  return by_level.try_emplace(level, level).first->second.run(message);
}

// RFC 1951, 3.2.4: a header byte, then the length and its complement, low byte first.
std::string stored_block(std::string_view bytes) {
  if (bytes.empty()) return {};
  std::string block(1, '\0');
  for (const std::size_t length : {bytes.size(), ~bytes.size()}) {
    block += {static_cast<char>(length), static_cast<char>(length >> 8)};
  }
  return block.append(bytes);
}

Expected<std::string, InflateError> inflate_message(std::string_view payload,
                                                    std::size_t max_bytes) {
  if (payload.empty()) return std::string{};
  thread_local Inflater inflater;
  return inflater.run(payload, max_bytes);
}

}  // namespace gyre
