#pragma once

#include <string>
#include <string_view>
#include <vector>

/// IP addresses, and lists of networks. An item of a list is an address (`203.0.113.7`), a range in
/// CIDR notation (`2001:db8::/32`), or the word `private`, which stands for every range that is not
/// routed on the internet: loopback, link-local, and those of RFC 1918, RFC 4193 and RFC 6598.
namespace gyre {

/// Whether `text` is an IPv4 or IPv6 address, with no port, brackets or zone.
bool is_ip_address(std::string_view text);

bool is_network(std::string_view item);

/// The address in `text`, which may also have a port, brackets or a zone, as in a proxy's headers.
/// An IPv4 address that is mapped into IPv6 comes back as IPv4. Empty if `text` holds no address.
std::string ip_address_in(std::string_view text);

/// The addresses that the sender at `text` is taken to control: its IPv4 address, or the /64 around
/// its IPv6 one. Empty if `text` holds no address.
std::string network_of(std::string_view text);

/// Whether one of the networks holds the address in `text`. False if `text` holds no address.
bool networks_contain(const std::vector<std::string>& networks, std::string_view text);

}  // namespace gyre
