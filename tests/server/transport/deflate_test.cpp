#include "server/transport/deflate.hpp"

#include <gtest/gtest.h>

#include "server/transport/handshake.hpp"
#include "tests/server/transport/samples.hpp"

namespace gyre::testing {
namespace {

using namespace std::string_literals;

std::string inflated(std::string_view payload, std::size_t max_bytes = 1 << 20) {
  const auto message = inflate_message(payload, max_bytes);
  if (message) return *message;
  return message.error() == InflateError::too_big ? "(too big)" : "(corrupt)";
}

const std::string kHello = "\xf2\x48\xcd\xc9\xc9\x07\x00"s;
const std::string kFinalHello = "\xf3\x48\xcd\xc9\xc9\x07\x00"s;
const std::string kPreviousFiveBytes = "\xf2\x00\x11\x00\x00"s;

TEST(Inflate, ReadsTheExamplesOfRfc7692) {
  EXPECT_EQ(inflated(kHello), "Hello");
  EXPECT_EQ(inflated(stored("Hello")), "Hello");
  EXPECT_EQ(inflated(kFinalHello + '\0'), "Hello");
  EXPECT_EQ(inflated("\xf2\x48\x05\x00\x00\x00\xff\xff\xca\xc9\xc9\x07\x00"s), "Hello");
  EXPECT_EQ(inflated("\0"s), "");
}

TEST(Inflate, TakesAFinalBlockAsTheEndOrGoesOnAfterIt) {
  EXPECT_EQ(inflated(kFinalHello), "Hello");
  EXPECT_EQ(inflated("\x01"), "");
  EXPECT_EQ(inflated(kFinalHello + kPreviousFiveBytes), "HelloHello");
}

TEST(Inflate, NeverShowsOneMessageToTheNext) {
  for (const std::string& secret : {kHello, kFinalHello, kHello + "\xff\xff\xff\xff\xff"}) {
    inflated(secret);
    EXPECT_EQ(inflated(kPreviousFiveBytes), "(corrupt)");
    EXPECT_EQ(inflated(kHello), "Hello");
  }
}

TEST(Inflate, RefusesAMessageThatIsCutShort) {
  EXPECT_EQ(inflated(stored(prose(100)).substr(0, 50)), "(corrupt)");
  const std::string payload = *deflate_message(prose(5000), 6);
  EXPECT_EQ(inflated(payload.substr(0, payload.size() / 2)), "(corrupt)");
}

TEST(Inflate, AllowsTheLimitAndNoMore) {
  for (const std::size_t size : {100, 16383, 16384, 16385, 32768, 655360}) {
    const std::string payload = *deflate_message(prose(size), 1);
    EXPECT_TRUE(inflated(payload, size) == prose(size)) << size;
    EXPECT_EQ(inflated(payload, size - 1), "(too big)");
  }
}

TEST(Inflate, StopsAtTheLimitWithoutReadingTheRest) {
  const std::string broken_at_the_end =
      *deflate_message(std::string(500'000, ' '), 9) + "\xff\xff\xff\xff";
  EXPECT_EQ(inflated(broken_at_the_end, 500'000), "(corrupt)");
  EXPECT_EQ(inflated(broken_at_the_end, 1000), "(too big)");
}

TEST(Deflate, EveryLevelHasItsEffect) {
  const std::string text = prose(100'000);
  for (const int level : {-2, -1, 1, 2, 3, 4, 5, 6, 7, 8, 9}) {
    EXPECT_TRUE(inflated(*deflate_message(text, level)) == text) << level;
  }
  EXPECT_LT(deflate_message(text, 9)->size(), deflate_message(text, 1)->size());
  EXPECT_LT(deflate_message(text, 1)->size(), deflate_message(text, -2)->size());
  EXPECT_FALSE(deflate_message(text, 0));
}

TEST(Deflate, GivesAShorterPayloadOrNoneAndRemembersNothing) {
  const auto before = deflate_message(prose(1000), 1);
  EXPECT_FALSE(deflate_message(noise(100'000), 1));
  for (std::size_t size = 0; size < 100; ++size) {
    const auto payload = deflate_message(prose(size), 1);
    ASSERT_TRUE(payload || size < 40) << size;
    if (!payload) continue;
    EXPECT_LT(payload->size(), size);
    EXPECT_EQ(inflated(*payload), prose(size));
  }
  EXPECT_EQ(deflate_message(prose(1000), 1), before);
}

const std::string kAccepted =
    "permessage-deflate; server_no_context_takeover; client_no_context_takeover";

std::string negotiated(std::initializer_list<std::string_view> fields) {
  HttpHeaders headers;
  for (const std::string_view field : fields) headers.add("Sec-WebSocket-Extensions", field);
  return std::string{negotiate_deflate(headers)};
}

TEST(DeflateOffer, IsAcceptedWithoutContextTakeover) {
  for (const char* offer : {"permessage-deflate", "permessage-deflate; client_max_window_bits",
                            "Permessage-Deflate ;client_max_window_bits = \"8\"",
                            "permessage-deflate;server_no_context_takeover",
                            "x-webkit-deflate-frame,, permessage-deflate"}) {
    EXPECT_EQ(negotiated({offer}), kAccepted) << offer;
  }
  EXPECT_EQ(negotiated({"permessage-deflate; server_max_window_bits=15"}),
            kAccepted + "; server_max_window_bits=15");
}

TEST(DeflateOffer, IsDeclinedForASmallWindowOrAFault) {
  for (const std::string parameters :
       {"server_max_window_bits=14", "server_max_window_bits", "server_max_window_bits=015",
        "client_max_window_bits=7", "client_max_window_bits=16", "client_max_window_bits=\"",
        "client_no_context_takeover=1", "client_max_window_bits; client_max_window_bits", "x"}) {
    const std::string offer = "permessage-deflate; " + parameters;
    EXPECT_EQ(negotiated({offer}), "") << offer;
    EXPECT_EQ(negotiated({offer + ", permessage-deflate"}), kAccepted) << offer;
    EXPECT_EQ(negotiated({offer, "permessage-deflate"}), kAccepted) << offer;
  }
  EXPECT_EQ(negotiated({}), "");
  EXPECT_EQ(negotiated({"permessage-deflate-2, ;"}), "");
}

}  // namespace
}  // namespace gyre::testing
