#include "util/networks.hpp"

#include <gtest/gtest.h>

namespace gyre {
namespace {

TEST(Networks, PrivateHoldsWhatIsNotRoutedOnTheInternet) {
  for (const char* address : {"127.0.0.1", "10.255.0.1", "172.16.0.0", "172.31.255.255",
                              "192.168.1.1", "100.64.0.1", "169.254.1.1", "::1", "fd12::1",
                              "fe80::1%eth0", "::ffff:10.0.0.1", "10.0.0.1:80", "[::1]:80"}) {
    EXPECT_TRUE(networks_contain({"private"}, address)) << address;
  }
  for (const char* address : {"172.15.255.255", "172.32.0.0", "100.128.0.0", "203.0.113.7", "::2",
                              "2001:db8::1", "::ffff:203.0.113.7", "::10.0.0.1", "", "unknown",
                              "localhost", "10.0.0.1.example", "010.0.0.1", "["}) {
    EXPECT_FALSE(networks_contain({"private"}, address)) << address;
  }
}

TEST(Networks, ARangeEndsAtItsPrefix) {
  EXPECT_TRUE(networks_contain({"203.0.113.64/26"}, "203.0.113.127"));
  EXPECT_FALSE(networks_contain({"203.0.113.64/26"}, "203.0.113.128"));
  EXPECT_TRUE(networks_contain({"2001:db8::/33"}, "2001:db8:7fff::1"));
  EXPECT_FALSE(networks_contain({"2001:db8::/33"}, "2001:db8:8000::1"));
  EXPECT_TRUE(networks_contain({"::1", "203.0.113.7"}, "203.0.113.7"));
  EXPECT_FALSE(networks_contain({"203.0.113.7"}, "203.0.113.6"));
  EXPECT_FALSE(networks_contain({"0.0.0.0/0"}, "2001:db8::1"));
  EXPECT_TRUE(networks_contain({"::/0"}, "203.0.113.7"));
  EXPECT_FALSE(networks_contain({}, "127.0.0.1"));
}

TEST(Networks, OnlyAddressesRangesAndPrivateAreItems) {
  for (const char* item : {"private", "10.0.0.1", "10.0.0.0/32", "::/0", "::1/128"}) {
    EXPECT_TRUE(is_network(item)) << item;
  }
  for (const char* item :
       {"", "*", "10.0.0", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1", "10.0.0.0/8,::1", "::/129",
        "10.0.0.1:80", "example.com", "10/8", "cafe"}) {
    EXPECT_FALSE(is_network(item)) << item;
  }
}

TEST(Networks, AnAddressIsReportedAsItWouldBeListed) {
  EXPECT_EQ(ip_address_in("::ffff:203.0.113.7"), "203.0.113.7");
  EXPECT_EQ(ip_address_in("203.0.113.7:443"), "203.0.113.7");
  EXPECT_EQ(ip_address_in("[2001:DB8:0::1]:443"), "2001:db8::1");
  EXPECT_EQ(ip_address_in("example.com:443"), "");
}

TEST(Networks, AnIpv6SenderControlsItsWhole64) {
  EXPECT_EQ(network_of("2001:db8:0:1:a:b:c:d"), "2001:db8:0:1::/64");
  EXPECT_EQ(network_of("::ffff:192.0.2.1"), "192.0.2.1");
  EXPECT_EQ(network_of("192.0.2.1"), "192.0.2.1");
}

}  // namespace
}  // namespace gyre
