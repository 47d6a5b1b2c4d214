#include "proto/event_id.hpp"

#include <array>

#include <boost/crc.hpp>
#include <boost/endian/conversion.hpp>

#include "util/base64.hpp"
#include "util/strings.hpp"

namespace gyre::proto {
namespace {

constexpr char kEventIdVersion = '1';
constexpr std::size_t kChecksumDigits = 4;

// The first 48 bits of CRC-64/XZ, as eight digits. Every node and every later release must compute
// the same.
std::string crc_digits(std::string_view text) {
  constexpr std::uint64_t kAllOnes = ~std::uint64_t{0};
  boost::crc_optimal<64, 0x42F0'E1EB'A9EA'3693, kAllOnes, kAllOnes, true, true> crc;
  crc.process_bytes(text.data(), text.size());
  std::array<unsigned char, 6> bytes{};
  boost::endian::store_big_u48(bytes.data(), crc.checksum() >> 16);
  return base64url_encode({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

std::string event_id_key(std::string_view channel) { return kEventIdVersion + crc_digits(channel); }

std::string format_entry(const EventIdEntry& entry) {
  std::string text = entry.key + (entry.is_final ? 'f' : '.');
  text.append(entry.position.epoch).append(".");
  text.append(std::to_string(entry.position.offset));
  return text.append(crc_digits(text), 0, kChecksumDigits);
}

std::optional<EventIdEntry> parse_entry(std::string_view text) {
  if (text.size() <= kEventIdKeyBytes + kChecksumDigits || text.front() != kEventIdVersion)
    return std::nullopt;
  EventIdEntry entry{.key = std::string{key_of_entry(text)}, .is_final = is_final_entry(text)};
  std::string_view rest = text.substr(kEventIdKeyBytes + 1);
  rest.remove_suffix(kChecksumDigits);
  entry.position.epoch = take_until(".", rest);
  entry.position.offset = parse_integer<std::uint64_t>(rest).value_or(0);
  if (format_entry(entry) != text) return std::nullopt;
  return entry;
}

}  // namespace gyre::proto
