// The text encodings: base64 and UTF-8.

#include <gtest/gtest.h>

#include "tests/proto/dice.hpp"
#include "util/base64.hpp"
#include "util/utf8.hpp"

namespace gyre::proto::testing {
namespace {

TEST(Base64, MatchesTheVectorsOfRfc4648) {
  std::size_t size = 0;
  for (const std::string text : {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"}) {
    const std::string bytes{"foobar", size++};
    const std::string unpadded = text.substr(0, text.find('='));
    EXPECT_EQ(base64_encode(bytes), text);
    EXPECT_EQ(base64_decode(text), bytes);
    EXPECT_EQ(base64url_encode(bytes), unpadded);
    EXPECT_EQ(base64url_decode(unpadded), bytes);
  }
}

TEST(Base64, TheAlphabetsDifferInTwoDigits) {
  EXPECT_EQ(base64_encode("\xFB\xFF\xBF"), "+/+/");
  EXPECT_EQ(base64url_encode("\xFB\xFF\xBF"), "-_-_");
}

TEST(Base64, RefusesWhatItWouldNotHaveWritten) {
  for (const char* text : {"Zg", "Zg=", "Z===", "====", "Zh==", "Zg==Zg==", "Zm9\n", "-_-_"}) {
    EXPECT_EQ(base64_decode(text), std::nullopt) << text;
  }
  for (const char* text : {"A", "Zg==", "Zh", "Zm9", "Zm 9v", "+/+/", "Zm9\xFF"}) {
    EXPECT_EQ(base64url_decode(text), std::nullopt) << text;
  }
}

TEST(Base64, AnyBytesHaveExactlyOneText) {
  for_each_seed(1000, [](Dice& dice) {
    const std::string bytes = dice.bytes(40);
    EXPECT_EQ(base64_decode(base64_encode(bytes)), bytes);
    EXPECT_EQ(base64url_decode(base64url_encode(bytes)), bytes);

    const std::string text = dice.mutated(base64url_encode(bytes));
    if (const auto other = base64url_decode(text)) {
      EXPECT_EQ(base64url_encode(*other), text);
    }
  });
}

TEST(Utf8, WritesAndAcceptsBothEndsOfEveryRange) {
  const std::pair<char32_t, std::string> cases[] = {{0x0, {'\0'}},
                                                    {0x7F, "\x7F"},
                                                    {0x80, "\xC2\x80"},
                                                    {0x7FF, "\xDF\xBF"},
                                                    {0x800, "\xE0\xA0\x80"},
                                                    {0xD7FF, "\xED\x9F\xBF"},
                                                    {0xE000, "\xEE\x80\x80"},
                                                    {0xFFFF, "\xEF\xBF\xBF"},
                                                    {0x10000, "\xF0\x90\x80\x80"},
                                                    {0x10FFFF, "\xF4\x8F\xBF\xBF"}};
  for (const auto& [code_point, bytes] : cases) {
    std::string out;
    append_utf8(code_point, out);
    EXPECT_EQ(out, bytes);
    EXPECT_TRUE(is_utf8(bytes));
    EXPECT_EQ(utf8_character_size(bytes + "\x80"), bytes.size());
  }
}

TEST(Utf8, RefusesWhatLiesJustOutsideWhereverItStands) {
  for (const char* bad :
       {"\x80", "\xFF", "\xC2", "\xE2\x82", "\xF0\x9F\x98", "\xC2\xC2",  // Broken.
        "\xC1\xBF", "\xE0\x9F\xBF", "\xF0\x8F\xBF\xBF",                  // Overlong.
        "\xED\xA0\x80", "\xED\xBF\xBF",                                  // Surrogates.
        "\xF4\x90\x80\x80", "\xF5\x80\x80\x80"}) {                       // Too high.
    EXPECT_EQ(utf8_character_size(bad), 0U);
    for (std::size_t before = 0; before <= 48; ++before) {
      const std::string text = std::string(before, 'a') + bad;
      EXPECT_FALSE(is_utf8(text));
      EXPECT_FALSE(is_utf8("é" + text + "and plenty after it"));
      EXPECT_FALSE(is_utf8(text + "and plenty after it"));
      EXPECT_TRUE(is_utf8("é" + std::string(before, 'a') + "😀"));
    }
  }
}

TEST(Utf8, APrefixEndsWithAWholeCharacter) {
  const std::string_view prefixes[] = {"", "a", "a", "aé", "aé", "aé", "aé", "aé😀", "aé😀"};
  for (std::size_t size = 0; size < std::size(prefixes); ++size) {
    EXPECT_EQ(utf8_prefix("aé😀", size), prefixes[size]);
  }
}

}  // namespace
}  // namespace gyre::proto::testing
