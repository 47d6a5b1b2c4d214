#include "server/engine/event_codec.hpp"

#include <limits>
#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace gyre {
namespace {

using namespace std::string_literals;
using Kind = ChannelEvent::Kind;

constexpr std::int64_t kTime = 1'700'000'000'123;

proto::ClientInfo ann() { return {"ann", "c1", "\0 1"s, "\xff"}; }

proto::Publication full() {
  return {.data = "\0\xff 1 2\r\n"s,
          .info = ann(),
          .tags = {{"kind", "sport"}, {"", ""}},
          .version = std::numeric_limits<std::uint64_t>::max()};
}

/// As Redis's publish script writes it.
std::string stored(const std::string& position, const std::string& previous,
                   const std::string& entry) {
  return "1S" + position + ' ' + std::to_string(previous.size()) + ' ' + previous + entry;
}

TEST(EventCodec, PublicationKeepsEveryPart) {
  for (const bool delta : {false, true}) {
    for (const proto::Publication& sent : {full(), proto::Publication{}}) {
      const ChannelEvent event = decode_event("news", encode_event(sent, delta, kTime)).value();
      EXPECT_EQ(event.kind, Kind::publication);
      EXPECT_EQ(event.channel, "news");
      EXPECT_EQ(*event.publication, sent);
      EXPECT_EQ(event.delta, delta);
      EXPECT_EQ(event.published_at_ms, kTime);
      EXPECT_EQ(event.epoch, "");
      EXPECT_EQ(event.previous, nullptr);
    }
  }
}

TEST(EventCodec, JoinAndLeaveKeepTheClient) {
  for (const Kind kind : {Kind::join, Kind::leave}) {
    const ChannelEvent event = decode_event("news", encode_event(kind, ann())).value();
    EXPECT_EQ(event.kind, kind);
    EXPECT_EQ(*event.client, ann());
  }
}

TEST(EventCodec, EntryTakesItsPlaceFromTheReaderAndOnlyTheFirstHasTheEpoch) {
  const std::string entry = encode_entry(full(), true, kTime);
  proto::Publication expected = full();
  expected.offset = 2;
  EXPECT_EQ(*decode_entry(entry, {2, "e"}), expected);
  expected.offset = 1;
  expected.epoch = "e";
  EXPECT_EQ(*decode_entry(entry, {1, "e"}), expected);
}

TEST(EventCodec, StoredPublicationComesWithTheOneBeforeIt) {
  const std::string previous = encode_entry(full(), false, 1);
  const std::string entry = encode_entry({.data = "2"}, true, kTime);
  const ChannelEvent event = decode_event("news", stored("e 2", previous, entry)).value();
  EXPECT_EQ(*event.publication, (proto::Publication{.data = "2", .offset = 2}));
  EXPECT_EQ(event.epoch, "e");
  EXPECT_TRUE(event.delta);
  EXPECT_EQ(event.published_at_ms, kTime);
  EXPECT_EQ(*event.previous, *decode_entry(previous, {1, "e"}));

  const ChannelEvent last =
      decode_event("news", stored("e 18446744073709551615", "", entry)).value();
  EXPECT_EQ(last.publication->offset, std::numeric_limits<std::uint64_t>::max());
  EXPECT_EQ(last.previous, nullptr);
}

// Nodes of other releases read these. Other bytes need another version of the format.
TEST(EventCodec, BytesOfVersionOneStayAsTheyAre) {
  const proto::ClientInfo client{"u", "c", "x", "y"};
  const std::string client_bytes =
      "\x0a\x01u\x12\x01"
      "c\x1a\x01x\x22\x01y";
  EXPECT_EQ(encode_event(Kind::join, client), "1J" + client_bytes);
  EXPECT_EQ(encode_event(Kind::leave, client), "1L" + client_bytes);

  const proto::Publication publication{
      .data = "{}", .info = client, .tags = {{"k", "v"}}, .version = 7};
  const std::string entry =
      "\x22\x02{}"  // data
      "\x2a\x0c" +
      client_bytes +                // info
      "\x3a\x06\x0a\x01k\x12\x01v"  // tags
      "\x40\x01"                    // delta
      "\x48\xac\x02"                // time
      "\x80\x01\x07";               // version
  EXPECT_EQ(encode_entry(publication, true, 300), entry);
  EXPECT_EQ(encode_event(publication, true, 300), "1P" + entry);
}

TEST(EventCodec, OtherVersionsAndBrokenHeadersAreRefused) {
  const std::string entry = encode_entry({.data = "1"}, false, kTime);
  for (const char* header : {"2P", "1X", "P", "1Se 0 0 ", "1Se -1 0 ", "1Se 1x 0 ", "1Se  0 ",
                             "1Se 18446744073709551616 0 ", "1Se 2 -1 ", "1Se 2 99 ", "1Se 2 "}) {
    EXPECT_FALSE(decode_event("news", header + entry)) << header;
  }
  for (const char* bytes : {"", "1", "1S", "1Se", "1Se 1", "{}"}) {
    EXPECT_FALSE(decode_event("news", bytes)) << bytes;
  }
}

TEST(EventCodec, DamagedBaseCostsOnlyTheDelta) {
  const std::string entry = encode_entry({.data = "2"}, true, kTime);
  const ChannelEvent event = decode_event("news", stored("e 2", "\x22\x05x", entry)).value();
  EXPECT_EQ(*event.publication->data, "2");
  EXPECT_EQ(event.previous, nullptr);
}

// Protobuf cannot tell a cut between two fields from their absence; the transports' framing does.
TEST(EventCodec, CutNeverYieldsAPartOfAField) {
  const std::string entry = encode_entry(full(), true, kTime);
  for (const std::string& bytes :
       {encode_event(full(), true, kTime), stored("e 2", entry, entry)}) {
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      // A buffer of just that size, so that AddressSanitizer sees any read beyond it.
      const std::vector<char> cut(bytes.data(), bytes.data() + size);
      const auto event = decode_event("news", {cut.data(), size});
      if (!event) continue;
      const proto::Publication& read = *event->publication;
      EXPECT_TRUE(read.data->empty() || read.data == full().data) << size;
      EXPECT_TRUE(!read.info || read.info == ann()) << size;
      EXPECT_EQ(read.version, 0) << size;
    }
  }
  EXPECT_EQ(decode_entry(entry.substr(0, entry.size() - 1), {1, "e"}), nullptr);
  const std::string join = encode_event(Kind::join, ann());
  EXPECT_FALSE(decode_event("news", join.substr(0, join.size() - 1)));
}

}  // namespace
}  // namespace gyre
