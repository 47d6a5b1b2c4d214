#include "server/engine/sqlite/log_check.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

// The layout is that of section 4 of SQLite's "Database File Format".

namespace gyre::sqlite {
namespace {

constexpr std::size_t kLogHeaderBytes = 32;
constexpr std::size_t kFrameHeaderBytes = 24;
constexpr std::uint32_t kLogMagic = 0x377f0682;  // Plus one if the checksums use big-endian words.
constexpr std::uint32_t kMaxPageBytes = 65536;

using Checksum = std::array<std::uint32_t, 2>;

std::uint32_t word_at(std::string_view bytes, std::size_t at, bool big_endian = true) {
  const auto byte = [&](std::size_t i) -> std::uint32_t {
    return static_cast<unsigned char>(bytes[at + (big_endian ? 3 - i : i)]);
  };
  return byte(0) | byte(1) << 8 | byte(2) << 16 | byte(3) << 24;
}

Checksum checksum_at(std::string_view bytes, std::size_t at) {
  return {word_at(bytes, at), word_at(bytes, at + 4)};
}

Checksum continued(Checksum sum, std::string_view bytes, bool big_endian) {
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    sum[0] += word_at(bytes, at, big_endian) + sum[1];
    sum[1] += word_at(bytes, at + 4, big_endian) + sum[0];
  }
  return sum;
}

bool read_whole(std::istream& log, std::string& bytes) {
  return static_cast<bool>(log.read(bytes.data(), std::ssize(bytes)));
}

bool is_log_header(std::string_view header) {
  const std::uint32_t magic = word_at(header, 0);
  const std::uint32_t page_bytes = word_at(header, 8);
  return (magic & ~1U) == kLogMagic && std::has_single_bit(page_bytes) && page_bytes >= 512 &&
         page_bytes <= kMaxPageBytes &&
         continued({}, header.substr(0, 24), magic != kLogMagic) == checksum_at(header, 24);
}

// Each frame's checksum continues the previous one, and a commit is flushed before the next frame
// is written. So a valid frame that follows a commit proves that everything before it was on disk.
std::optional<std::string> find_lost_commit(std::istream& log, std::string_view header) {
  const bool big_endian = word_at(header, 0) != kLogMagic;
  const std::string_view salt = header.substr(16, 8);
  Checksum sum = checksum_at(header, 24);
  bool follows_commit = false;
  std::size_t first_bad = 0;

  std::string buffer(kFrameHeaderBytes + word_at(header, 8), '\0');
  for (std::size_t number = 1; read_whole(log, buffer); ++number) {
    const std::string_view frame = buffer;
    const auto expected = [&] {
      return continued(continued(sum, frame.substr(0, 8), big_endian),
                       frame.substr(kFrameHeaderBytes), big_endian);
    };
    const bool valid = frame.substr(8, 8) == salt && expected() == checksum_at(frame, 16);
    if (valid && follows_commit && first_bad != 0) {
      return "frame " + std::to_string(first_bad) + " of its -wal is bad, and commits follow it";
    }
    if (!valid && first_bad == 0) first_bad = number;
    sum = checksum_at(frame, 16);
    follows_commit = word_at(frame, 4) != 0;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_log_damage(std::istream& log) {
  std::string header(kLogHeaderBytes, '\0');
  if (!read_whole(log, header)) return std::nullopt;
  if (is_log_header(header)) return find_lost_commit(log, header);

  // A power cut can leave a new log full of zeros.
  const auto is_zero = [](char byte) { return byte == '\0'; };
  if (std::ranges::all_of(header, is_zero) &&
      std::all_of(std::istreambuf_iterator<char>{log}, {}, is_zero)) {
    return std::nullopt;
  }
  return "its -wal is not a write-ahead log";
}

}  // namespace gyre::sqlite
