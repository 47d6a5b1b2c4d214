// JsonReader and JsonWriter, by example and against nlohmann's parser.

#include <cmath>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "proto/json_reader.hpp"
#include "proto/json_writer.hpp"
#include "tests/proto/dice.hpp"
#include "util/utf8.hpp"

namespace gyre::proto::testing {
namespace {

using namespace std::string_literals;

std::string error_in(std::string_view text) {
  JsonReader json{text};
  json.skip();
  return json.finish() ? "none" : json.error().describe();
}

std::string as_string(std::string_view text) {
  std::string out;
  JsonWriter{out}.string(text);
  return out;
}

TEST(JsonReader, WalksADocument) {
  JsonReader json{R"( {"list": [1.5, true, null, "a"], "N\u0061me": { "x" : 1 }, "n": -3} )"};
  double real = 0;
  bool flag = false;
  std::string text;
  std::string_view raw;
  int integer = 0;

  EXPECT_TRUE(json.enter_object() && json.next_key() && json.key_is("list") && json.enter_array());
  EXPECT_TRUE(json.next_element() && !json.skip_null() && json.read(real));
  EXPECT_TRUE(json.next_element() && json.read(flag));
  EXPECT_TRUE(json.next_element() && json.skip_null());
  EXPECT_TRUE(json.next_element() && json.read(text) && !json.next_element());
  EXPECT_TRUE(json.next_key() && json.key() == "Name" && json.key_is("name") && json.read_raw(raw));
  EXPECT_TRUE(json.next_key() && json.read(integer) && !json.next_key() && json.finish());

  EXPECT_EQ(real, 1.5);
  EXPECT_TRUE(flag);
  EXPECT_EQ(text, "a");
  EXPECT_EQ(raw, R"({ "x" : 1 })");
  EXPECT_EQ(integer, -3);
}

TEST(JsonReader, PeeksAtValuesThatFollowOneAnother) {
  using enum JsonReader::Type;
  JsonReader json{"{} []\n\"\" -1 false null"};
  for (const auto type : {object, array, string, number, boolean, null}) {
    EXPECT_FALSE(json.at_end());
    EXPECT_EQ(json.peek(), type);
    EXPECT_TRUE(json.skip());
  }
  EXPECT_EQ(json.peek(), none);
  EXPECT_TRUE(json.at_end());
}

TEST(JsonReader, TheFirstErrorSticks) {
  JsonReader json{"[1, 2]"};
  std::string text;
  int number = 0;
  EXPECT_TRUE(json.enter_array() && json.next_element());
  EXPECT_FALSE(json.read(text));
  EXPECT_FALSE(json.read(number) || json.skip() || json.next_element() || json.finish());
  EXPECT_EQ(json.error().describe(), "expected a string at byte 1");
}

TEST(JsonReader, SaysWhatIsWrongAndWhere) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "expected a value at byte 0"},
      {"\xEF\xBB\xBF{}", "expected a value at byte 0"},
      {"[1,tru]", "expected a value at byte 3"},
      {"[1,]", "expected a value at byte 3"},
      {"[1 2]", "expected a comma or a closing bracket at byte 3"},
      {"[1}", "expected a comma or a closing bracket at byte 2"},
      {"{1:2}", "expected a string at byte 1"},
      {R"({"a" 1})", "expected a colon at byte 5"},
      {R"("abc)", "unterminated string at byte 4"},
      {"\"a\nb\"", "control character in a string at byte 2"},
      {R"("\u12g4")", "invalid escape in a string at byte 1"},
      {"-", "expected a digit at byte 1"},
      {"1.e2", "expected a digit at byte 2"},
      {"012", "number with a leading zero at byte 1"},
      {"1\0"s, "text after the value at byte 1"},
  };
  for (const auto& [text, error] : cases) EXPECT_EQ(error_in(text), error) << text;
}

TEST(JsonReader, NestsUpToItsLimit) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_EQ(error_in(nested(JsonReader::max_depth)), "none");
  EXPECT_EQ(error_in(nested(JsonReader::max_depth + 1)), "nested too deeply at byte 10000");
}

TEST(JsonReader, PassesANumberOfAnySizeButReadsOnlyWhatFits) {
  double value = 0;
  EXPECT_TRUE(is_json("1e999"));
  EXPECT_FALSE(JsonReader{"1e999"}.read(value));
}

TEST(JsonReader, UnescapesStrings) {
  EXPECT_EQ(parse_json_string(R"( "\"\\\/\b\f\n\r\t" )"), "\"\\/\b\f\n\r\t");
  EXPECT_EQ(parse_json_string(R"("\u0000\u00E9\u20ac\uD83D\uDE00")"), "\0é€😀"s);
  EXPECT_EQ(parse_json_string(R"("\ud83d \ude00\ud83d\u0041")"), "\uFFFD \uFFFD\uFFFDA");
  EXPECT_EQ(parse_json_string("7"), std::nullopt);
  EXPECT_EQ(parse_json_string(R"("a" "b")"), std::nullopt);
}

TEST(JsonReader, JudgesEveryByteAtEveryPlaceInAString) {
  for (std::size_t place = 1; place <= 18; ++place) {
    for (int byte = 0; byte < 256; ++byte) {
      std::string text = '"' + std::string(19, 'x') + '"';
      text[place] = static_cast<char>(byte);
      const bool plain = byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
      ASSERT_EQ(is_json(text), plain) << "byte " << byte << " at " << place;
    }
  }
}

/// Whether nlohmann accepts `text`, or nothing where it is known to depart from the grammar: it
/// skips a byte order mark, stops at a NUL, and refuses lone surrogates and numbers too large for a
/// double.
std::optional<bool> reference_accepts(const std::string& text) {
  if (text.starts_with("\xEF\xBB\xBF") || text.find('\0') != std::string::npos) return std::nullopt;
  try {
    return !nlohmann::json::parse(text).is_discarded();
  } catch (const nlohmann::json::out_of_range&) {
    return std::nullopt;
  } catch (const nlohmann::json::parse_error& error) {
    if (std::string_view{error.what()}.find("surrogate") != std::string::npos) return std::nullopt;
    return false;
  }
}

TEST(JsonReader, AgreesWithNlohmannOnDamagedDocuments) {
  int valid = 0;
  int invalid = 0;
  for_each_seed(1000, [&](Dice& dice) {
    const std::string intact = dice.json();
    EXPECT_TRUE(is_json(intact)) << intact;
    for (int round = 0; round < 8; ++round) {
      const std::string text = dice.mutated(intact);
      if (const auto accepted = reference_accepts(text)) {
        EXPECT_EQ(is_json(text), *accepted) << text;
        ++(*accepted ? valid : invalid);
      }
    }
  });
  EXPECT_GT(valid, 500);
  EXPECT_GT(invalid, 500);
}

TEST(JsonReader, AgreesWithNlohmannOnEveryShortText) {
  constexpr std::string_view characters = "{}[],:\"\\01-.e ";
  std::vector<std::string> texts{""};
  for (std::size_t i = 0; i < texts.size(); ++i) {
    ASSERT_EQ(is_json(texts[i]), nlohmann::json::accept(texts[i])) << texts[i];
    if (texts[i].size() == 4) continue;
    for (const char c : characters) texts.push_back(texts[i] + c);
  }
}

TEST(JsonWriter, PlacesCommasAndColons) {
  std::string out = "before ";
  JsonWriter json{out};
  json.begin_object().key("a").begin_array().null().boolean(false).begin_object().end_object();
  EXPECT_TRUE(json.raw("[ 1 ]"));
  json.end_array().key("b").string("").end_object();
  EXPECT_EQ(out, R"(before {"a":[null,false,{},[ 1 ]],"b":""})");
}

TEST(JsonWriter, WritesNumbersExactly) {
  std::string out;
  JsonWriter{out}.number(INT64_MIN).number(UINT64_MAX).number(0.1).number(2.0).number(HUGE_VAL);
  EXPECT_EQ(out, "-9223372036854775808,18446744073709551615,0.1,2,null");
}

TEST(JsonWriter, EscapesWhatJsonOrAPageWouldActOn) {
  EXPECT_EQ(as_string("\"\\\n\r\t"), R"("\"\\\n\r\t")");
  EXPECT_EQ(as_string("\0\b\f\x1F"s), R"("\u0000\u0008\u000c\u001f")");
  EXPECT_EQ(as_string("<>&\u2028\u2029"), R"("\u003c\u003e\u0026\u2028\u2029")");
  EXPECT_EQ(as_string("/'\x7F é€😀"), "\"/'\x7F é€😀\"");
}

TEST(JsonWriter, ReplacesEachByteOfInvalidUtf8) {
  EXPECT_EQ(as_string("\xFF-\xE2\x82-\xED\xA0\x80"), R"("\ufffd-\ufffd\ufffd-\ufffd\ufffd\ufffd")");
}

TEST(JsonWriter, SplicesInNothingButOneValue) {
  std::string out;
  JsonWriter json{out};
  json.begin_array().number(1);
  EXPECT_FALSE(json.raw("2,3") || json.raw("") || json.compact("[") || json.compact("\"\xFF\""));
  json.end_array();
  EXPECT_EQ(out, "[1]");
}

TEST(JsonWriter, CompactsWhitespaceAndNothingElse) {
  std::string out;
  EXPECT_TRUE(JsonWriter{out}.compact(" { \"z y\" :\r\n[ 1.0 ,\t\"\\\" <\\u0041\\\\\" ] } "));
  EXPECT_EQ(out, R"({"z y":[1.0,"\" \u003c\u0041\\"]})");
}

TEST(JsonWriter, WritesWhatNlohmannReadsBack) {
  for_each_seed(500, [](Dice& dice) {
    const std::string text = dice.text(40);
    EXPECT_EQ(nlohmann::json::parse(to_json_string(text).value()).get<std::string>(), text);
    EXPECT_EQ(parse_json_string(nlohmann::json(text).dump(-1, ' ', true)), text);

    const std::string bytes = dice.bytes(8);
    EXPECT_TRUE(nlohmann::json::accept(as_string(bytes)));
    EXPECT_EQ(to_json_string(bytes).has_value(), is_utf8(bytes));

    const std::string document = dice.json();
    std::string compacted;
    EXPECT_TRUE(JsonWriter{compacted}.compact(document));
    EXPECT_TRUE(nlohmann::json::parse(compacted) == nlohmann::json::parse(document)) << document;
  });
}

}  // namespace
}  // namespace gyre::proto::testing
