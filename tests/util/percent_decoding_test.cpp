#include "util/percent_decoding.hpp"

#include <gtest/gtest.h>

namespace gyre {
namespace {

TEST(PercentDecoding, AMalformedEscapeStaysAndDoesNotSpoilTheOthers) {
  EXPECT_EQ(percent_decode("%22100%%22+%zz%4a%4"), "\"100%\"+%zzJ%4");
  EXPECT_EQ(percent_decode("a%00b%"), (std::string{'a', '\0', 'b', '%'}));
}

TEST(PercentDecoding, AQueryGivesTheFirstValueOfAName) {
  EXPECT_EQ(query_value("x&%61={\"b\":1}+%2B=&a=2", "a"), "{\"b\":1} +=");
  EXPECT_EQ(query_value("ab=1&a", "a"), "");
}

}  // namespace
}  // namespace gyre
