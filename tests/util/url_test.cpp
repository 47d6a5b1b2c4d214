#include "util/url.hpp"

#include <string>

#include <gtest/gtest.h>

namespace gyre {
namespace {

TEST(Url, HostIsReadWholeEvenIfItStartsLikeAnAddress) {
  for (const std::string host :
       {"10.0.0.1.example", "10.0.0.1x", "10.0.0.1", "3com.example", "a"}) {
    for (const std::string start : {"http://", "//", "https://1:2@"}) {
      const std::string text = (start + host).append(":81/x?y");
      const auto url = parse_url(text);
      ASSERT_TRUE(url) << text;
      EXPECT_EQ(url->host_address(), host);
      EXPECT_EQ(url->port_number(), 81);
      EXPECT_EQ(std::string{url->buffer()}, text);
    }
  }
}

TEST(Url, OtherPartsAreLeftAlone) {
  for (const std::string text : {"/a//1b", "?to=//1a", "http://[::1]:81/", "next"}) {
    const auto url = parse_url(text);
    ASSERT_TRUE(url) << text;
    EXPECT_EQ(std::string{url->buffer()}, text);
  }
  EXPECT_FALSE(parse_url("http://1 a/"));
}

}  // namespace
}  // namespace gyre
