#include "bench/load/wire.hpp"

#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "bench/load/payloads.hpp"

namespace gyre::load {
namespace {

TEST(Wire, FrameIsTakenOnlyWhenWhole) {
  for (const std::size_t size : {0, 125, 126, 65'535, 65'536}) {
    const std::string payload(size, 'p');
    std::string bytes;
    append_client_frame(bytes, Opcode::binary, payload);
    for (const std::size_t cut : {std::size_t{1}, std::size_t{3}, bytes.size() - 1}) {
      std::string_view part = std::string_view{bytes}.substr(0, cut);
      EXPECT_FALSE(take_frame(part));
      EXPECT_EQ(part.size(), cut);
    }

    std::string_view input = bytes;
    const std::optional<Frame> frame = take_frame(input);
    ASSERT_TRUE(frame);
    std::string unmasked;
    append_masked(unmasked, frame->payload, frame->mask);
    EXPECT_EQ(unmasked, payload);
    EXPECT_EQ(input, "");
  }
}

TEST(Wire, ResponseIsTakenOnlyWhenWhole) {
  for (const std::string_view bytes :
       {"HTTP/1.1 202 Accepted\r\ncontent-LENGTH: 11\r\n\r\nhello world",
        "HTTP/1.1 202 Accepted\r\nTransfer-Encoding: chunked\r\n\r\n"
        "1\r\nh\r\na\r\nello world\r\n0\r\n\r\n"}) {
    for (std::size_t cut = 0; cut < bytes.size(); ++cut) {
      std::string_view part = bytes.substr(0, cut);
      EXPECT_FALSE(take_http(part)) << cut;
    }
    std::string_view input = bytes;
    const std::optional<HttpMessage> response = take_http(input);
    ASSERT_TRUE(response);
    EXPECT_EQ(response->status(), 202);
    EXPECT_EQ(body_text(*response), "hello world");
    EXPECT_EQ(input, "");
  }
}

TEST(Payloads, HaveTheirSizeAndAreFoundInAnyEnvelope) {
  for (const std::size_t size : {Payloads::min_size, std::size_t{16'384}}) {
    const Payloads payloads{size, 7};
    std::string envelope = "~~~{~";
    payloads.append(envelope, 0xfe'dcba'9870);
    EXPECT_EQ(envelope.size(), 5 + size);

    std::uint64_t number = 0;
    EXPECT_EQ(payloads.find(envelope + "}}", number), Payloads::Found::intact);
    EXPECT_EQ(number, 0xfe'dcba'9870U);
    EXPECT_EQ(Payloads(size, 8).find(envelope, number), Payloads::Found::nothing);
  }
}

TEST(Payloads, NoneIsIntactWithAByteChangedOrCutOff) {
  const Payloads payloads{40, 7};
  std::string payload;
  payloads.append(payload, 1);
  for (std::size_t at = 0; at < payload.size(); ++at) {
    std::string changed = payload;
    changed[at] = '!';
    std::uint64_t number = 0;
    EXPECT_NE(payloads.find(changed, number), Payloads::Found::intact) << at;
    EXPECT_NE(payloads.find(payload.substr(0, at), number), Payloads::Found::intact) << at;
  }
}

}  // namespace
}  // namespace gyre::load
