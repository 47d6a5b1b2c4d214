#include "server/poll/answer_reader.hpp"

#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace gyre {
namespace {

std::vector<PolledItem> read_all(AnswerReader& reader) {
  std::vector<PolledItem> items;
  while (!reader.at_end()) {
    if (auto item = reader.step()) items.push_back(std::move(*item));
  }
  return items;
}

TEST(AnswerReader, KeepsTheBytesOfPayloadsAndSkipsWhatItDoesNotKnow) {
  AnswerReader reader{R"({"x":[1],"error":null,"result":{"items":[null,
      {"key":"\u0061","data":[ 1 ],"prev_data":{},"version":18446744073709551615,"y":{"key":"z"}},
      {"key":"b","data":null,"prev_data":null,"version":null,"removed":true}],"epoch":"e"}})"};
  const std::vector<PolledItem> items = read_all(reader);
  ASSERT_EQ(items.size(), 2);
  EXPECT_EQ(items[0].key, "a");
  EXPECT_EQ(items[0].data, "[ 1 ]");
  EXPECT_EQ(items[0].prev_data, "{}");
  EXPECT_EQ(items[0].version, UINT64_MAX);
  EXPECT_EQ(items[1].data, "null");
  EXPECT_EQ(items[1].prev_data, "");
  EXPECT_TRUE(items[1].removed);
  EXPECT_EQ(reader.problem(), std::nullopt);
  EXPECT_EQ(reader.epoch(), "e");
}

TEST(AnswerReader, EveryCutOfAnAnswerIsAProblem) {
  const std::string body = R"({"result":{"epoch":"e","items":[{"key":"a","data":1}]}})";
  for (std::size_t length = 0; length <= body.size(); ++length) {
    AnswerReader reader{std::string_view{body}.substr(0, length)};
    read_all(reader);
    EXPECT_EQ(reader.problem().has_value(), length < body.size()) << length;
  }
}

}  // namespace
}  // namespace gyre
