// Random messages through both encodings, whole and damaged.

#include <gtest/gtest.h>

#include "proto/codec.hpp"
#include "proto/json_reader.hpp"
#include "proto/schema.hpp"
#include "tests/proto/dice.hpp"
#include "tests/proto/wire.hpp"

namespace gyre::proto::testing {
namespace {

using enum Format;

/// Fills in about half the fields of any message, with values that both encodings can carry.
class Filler {
 public:
  explicit Filler(Dice& dice) : dice_{dice} {}

  template <class Message>
  void fill(Message& message) {
    std::apply([&](const auto&... field) { (fill_field(field, message), ...); },
               schema::fields<Message>);
    if constexpr (requires { message.request; }) fill(message.request);
    if constexpr (requires { message.body; }) fill(message.body);
  }

 private:
  template <class Owner, class Value>
  void fill_field(const schema::Field<Owner, Value>& field, Owner& owner) {
    if (dice_.one_in(2)) return;
    fill(field.make(owner));
    if constexpr (std::same_as<decltype(field.make(owner)), Raw&>) {
      if (schema::is_payload(field.mark)) field.make(owner) = dice_.json();
    }
  }

  template <class Value>
  void fill_field(const schema::Choice<Value>&, auto&) {}

  template <class... Values>
  void fill(std::variant<Values...>& variant) {
    const std::variant<Values...> blanks[] = {Values{}...};
    variant = blanks[dice_.below(sizeof...(Values))];
    std::visit([&](auto& value) { fill(value); }, variant);
  }

  template <std::integral Integer>
  void fill(Integer& value) {
    value = static_cast<Integer>(dice_.one_in(4) ? ~dice_.number() : dice_.number());
  }

  void fill(std::string& text) { text = dice_.text(12); }

  void fill(SharedPublication& pointer) {
    Publication publication;
    fill(publication);
    pointer = shared(publication);
  }

  template <class Value>
  void fill(std::optional<Value>& optional) {
    fill(optional.emplace());
  }

  template <class Value>
  void fill(std::vector<Value>& list) {
    list.resize(dice_.below(3));
    for (Value& value : list) fill(value);
  }

  template <class Value>
  void fill(std::map<std::string, Value>& map) {
    for (std::size_t left = dice_.below(3); left > 0; --left) fill(map[dice_.text(4)]);
  }

  Dice& dice_;
};

template <class Envelope>
Envelope random_envelope(Dice& dice) {
  Envelope envelope;
  Filler{dice}.fill(envelope);
  return envelope;
}

template <class Envelope>
void survives_both_encodings(Dice& dice) {
  const auto message = random_envelope<Envelope>(dice);
  const std::string text = encoded(json, message);
  const std::string bytes = encoded(protobuf, message);
  EXPECT_TRUE(is_json(text)) << text;
  EXPECT_EQ(text.find_first_of("\r\n"), std::string::npos) << text;
  EXPECT_EQ(encoded(protobuf, decoded<Envelope>(json, text)), bytes) << text;
  EXPECT_EQ(encoded(json, decoded<Envelope>(protobuf, bytes)), text);
}

TEST(CodecProperty, CommandsSurviveBothEncodings) {
  for_each_seed(1000, survives_both_encodings<Command>);
}

TEST(CodecProperty, RepliesSurviveBothEncodings) {
  for_each_seed(1000, survives_both_encodings<Reply>);
}

TEST(CodecProperty, PushesSurviveBothEncodings) {
  for_each_seed(500, survives_both_encodings<Push>);
}

TEST(CodecProperty, NoCommandCutShortIsTakenForAWholeOne) {
  for_each_seed(60, [](Dice& dice) {
    const auto command = random_envelope<Command>(dice);
    for (const Format format : {json, protobuf}) {
      const std::string whole = encoded(format, command);
      Command read;
      for (std::size_t size = 0; size < whole.size(); ++size) {
        EXPECT_EQ(CommandReader(format, whole.substr(0, size)).next(read), ReadStatus::malformed);
      }
    }
  });
}

/// Reads damaged messages, and checks that whatever gets through can be passed on safely.
template <class Envelope>
void expect_damage_is_contained(Format format) {
  int accepted = 0;
  int refused = 0;
  for_each_seed(200, [&](Dice& dice) {
    const std::string intact = encoded(format, random_envelope<Envelope>(dice));
    for (int round = 0; round < 10; ++round) {
      // In a block of its exact size, so that the sanitizer sees a read past the end.
      const std::string damaged = dice.mutated(intact);
      const std::vector<char> block(damaged.begin(), damaged.end());
      MessageReader<Envelope> reader{format, {block.data(), block.size()}};

      Envelope message;
      for (; reader.next(message) == ReadStatus::message; ++accepted) {
        // The first encoding may repair the UTF-8 of a map's key, and so change the map's order.
        const auto repaired = decoded<Envelope>(protobuf, encoded(protobuf, message));
        const std::string bytes = encoded(protobuf, repaired);
        EXPECT_EQ(encoded(protobuf, decoded<Envelope>(protobuf, bytes)), bytes);
        std::string text;
        const bool written = encode(json, message, text);
        EXPECT_TRUE(written ? is_json(text) : text.empty()) << text;
      }
      if (reader.next(message) == ReadStatus::malformed) ++refused;
      EXPECT_LE(reader.error().offset, damaged.size());
    }
  });
  EXPECT_GT(accepted, 50);
  EXPECT_GT(refused, 50);
}

TEST(CodecProperty, DamagedJsonIsRefusedOrReadAsASoundMessage) {
  expect_damage_is_contained<Command>(json);
  expect_damage_is_contained<Reply>(json);
}

TEST(CodecProperty, DamagedProtobufIsRefusedOrReadAsASoundMessage) {
  expect_damage_is_contained<Command>(protobuf);
  expect_damage_is_contained<Reply>(protobuf);
}

}  // namespace
}  // namespace gyre::proto::testing
