#include "util/networks.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "util/strings.hpp"

namespace gyre {
namespace {

constexpr std::string_view kPrivate = "private";
constexpr auto kPrivateRanges = std::to_array<std::string_view>(
    {"127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10",
     "169.254.0.0/16", "::1", "fc00::/7", "fe80::/10"});

constexpr std::size_t kAddressBits = 128;
// An IPv4 address is kept as the IPv6 address ::ffff:a.b.c.d, so that one comparison serves both.
constexpr std::string_view kMappedPrefix = "::ffff:";
constexpr std::size_t kMappedPrefixBits = 96;

bool is_ipv4(std::string_view address) {
  return address.find(':') == address.npos && address.find('.') != address.npos;
}

std::optional<in6_addr> parse_address(std::string_view text) {
  const std::string ipv6 = std::string{is_ipv4(text) ? kMappedPrefix : ""}.append(text);
  in6_addr address{};
  if (::inet_pton(AF_INET6, ipv6.c_str(), &address) != 1) return std::nullopt;
  return address;
}

std::string to_text(const in6_addr& address) {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  const std::string_view ipv6 = ::inet_ntop(AF_INET6, &address, buffer.data(), buffer.size());
  return std::string{ipv6.substr(IN6_IS_ADDR_V4MAPPED(&address) ? kMappedPrefix.size() : 0)};
}

std::string_view without_port_or_zone(std::string_view text) {
  if (text.starts_with('[')) {
    text = text.substr(1, text.find(']') - 1);
  } else if (std::ranges::count(text, ':') == 1) {
    text = text.substr(0, text.find(':'));
  }
  return text.substr(0, text.find('%'));
}

struct IpRange {
  in6_addr first;
  std::size_t prefix_bits;

  bool contains(const in6_addr& address) const {
    for (std::size_t bit = 0; bit < prefix_bits; ++bit) {
      const unsigned difference = first.s6_addr[bit / 8] ^ address.s6_addr[bit / 8];
      if ((difference & (0x80U >> (bit % 8))) != 0) return false;
    }
    return true;
  }
};

std::optional<IpRange> parse_range(std::string_view text) {
  const std::string_view address = text.substr(0, text.find('/'));
  const std::optional<in6_addr> first = parse_address(address);
  if (!first) return std::nullopt;
  if (address.size() == text.size()) return IpRange{*first, kAddressBits};

  const std::string_view digits = text.substr(address.size() + 1);
  const std::size_t implied_bits = is_ipv4(address) ? kMappedPrefixBits : 0;
  const std::optional<std::size_t> bits = parse_integer<std::size_t>(digits);
  if (!bits || *bits > kAddressBits - implied_bits) return std::nullopt;
  return IpRange{*first, implied_bits + *bits};
}

}  // namespace

bool is_ip_address(std::string_view text) { return parse_address(text).has_value(); }

bool is_network(std::string_view item) { return item == kPrivate || parse_range(item); }

std::string ip_address_in(std::string_view text) {
  const std::optional<in6_addr> address = parse_address(without_port_or_zone(text));
  return address ? to_text(*address) : std::string{};
}

std::string network_of(std::string_view text) {
  std::optional<in6_addr> address = parse_address(without_port_or_zone(text));
  if (!address) return {};
  if (IN6_IS_ADDR_V4MAPPED(&*address)) return to_text(*address);
  std::ranges::fill(std::span{address->s6_addr}.last<8>(), 0);
  return to_text(*address) + "/64";
}

bool networks_contain(const std::vector<std::string>& networks, std::string_view text) {
  const std::optional<in6_addr> address = parse_address(without_port_or_zone(text));
  if (!address) return false;
  const auto holds_address = [&](std::string_view item) {
    const std::optional<IpRange> range = parse_range(item);
    return range && range->contains(*address);
  };
  return std::ranges::any_of(networks, [&](const std::string& item) {
    return item == kPrivate ? std::ranges::any_of(kPrivateRanges, holds_address)
                            : holds_address(item);
  });
}

}  // namespace gyre
