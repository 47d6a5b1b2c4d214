#include "util/glob.hpp"

#include <string>
#include <string_view>

#include <gtest/gtest.h>

namespace gyre {
namespace {

bool matches(std::string_view pattern, std::string_view text) {
  std::string cause;
  return Glob::compile(pattern, cause).value().matches(text);
}

TEST(Glob, MatchesTheWholeText) {
  EXPECT_TRUE(matches("https://*.example.com", "https://a.b.example.com"));
  EXPECT_FALSE(matches("https://*.example.com", "https://a.example.com:8443"));
  EXPECT_FALSE(matches("https://example.com", "https://exampleXcom"));
  EXPECT_FALSE(matches("a", "a\n"));
}

TEST(Glob, HasClassesAlternativesAndEscapes) {
  EXPECT_TRUE(matches("{a,b{c,d}}[0-9]?", "bd7x"));
  EXPECT_FALSE(matches("[!a]", "a"));
  EXPECT_TRUE(matches(R"(\*)", "*"));
  EXPECT_FALSE(matches(R"(\*)", "a"));
}

TEST(Glob, SaysWhyAPatternIsInvalid) {
  for (const char* pattern : {"[a", "{a,b", "[z-a]"}) {
    std::string cause;
    EXPECT_FALSE(Glob::compile(pattern, cause)) << pattern;
    EXPECT_NE(cause, "") << pattern;
  }
}

}  // namespace
}  // namespace gyre
