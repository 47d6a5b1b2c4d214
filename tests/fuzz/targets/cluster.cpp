// What Redis or NATS says, after "redis " or "nats ". Else, parts that a node with clients hears:
// "event " and an event of the channel "a", "raw " and a node message, or a kind, a space and the
// body of a message of that kind.

#include <algorithm>

#include "server/engine/event_codec.hpp"
#include "server/engine/nats/protocol.hpp"
#include "server/engine/redis/resp.hpp"
#include "tests/fuzz/offline_node.hpp"
#include "tests/fuzz/targets.hpp"

namespace gyre::fuzz {
namespace {

void append_text(const redis::Value& value, std::string& out) {
  out.append(value.is_error() ? "-" : "+").append(value.text());
  out.append(std::to_string(value.integer())).append(redis::info_field(value.text(), "role"));
  for (std::size_t i = 0; i < value.size(); ++i) append_text(value[i], out += ',');
  require(value[value.size()].text().empty(), "there is nothing past an array's end");
  out += ';';
}

std::string read_redis(std::string_view bytes, std::size_t piece_size) {
  redis::ReplyReader reader;
  std::string parsed;
  for (std::size_t at = 0; at < bytes.size(); at += piece_size) {
    reader.feed(bytes.substr(at, piece_size));
    for (;;) {
      const auto reply = reader.next();
      if (!reply) return parsed + "error";
      if (!*reply) break;
      append_text(**reply, parsed);
    }
  }
  return parsed;
}

std::string read_nats(std::string_view bytes, std::size_t piece_size) {
  using Kind = nats::Frame::Kind;
  std::string parsed;
  std::size_t taken = 0;
  for (std::size_t end = 0; end < bytes.size();) {
    end = std::min(end + piece_size, bytes.size());
    for (std::string_view rest = bytes.substr(taken, end - taken);; taken = end - rest.size()) {
      const nats::Frame frame = nats::take_frame(rest);
      if (frame.kind == Kind::incomplete) break;
      if (frame.kind == Kind::malformed) return parsed + "error";
      parsed.append(std::to_string(frame.sid)).append(frame.subject).append(frame.body) += ';';
      if (frame.kind == Kind::error && nats::refuses_one_command(frame.body)) parsed += "refused";
      if (nats::ServerInfo info; frame.kind == Kind::info && nats::read_info(frame.body, info)) {
        require(info.max_payload > 0 && info.max_payload <= nats::Frame::kMaxPayload,
                "max_payload is within bounds", frame.body);
      }
    }
  }
  return parsed;
}

void relay_event(OfflineNode& node, std::string_view bytes) {
  std::optional<ChannelEvent> event = decode_event("a", bytes);
  if (!event) return;
  if (event->client) {
    const auto again = decode_event("a", encode_event(event->kind, *event->client));
    require(again && again->kind == event->kind && *again->client == *event->client,
            "a join or leave survives a round trip");
  } else {
    const proto::Publication& publication = *event->publication;
    const SharedPublication again =
        decode_entry(encode_entry(publication, event->delta, event->published_at_ms),
                     {publication.offset, event->epoch});
    require(again && *again == publication, "a publication survives a round trip");
  }
  node.receive_event(std::move(*event));
}

template <class Message>
void check_node_message(std::string_view bytes) {
  const std::optional<Message> message = cluster::decode<Message>(bytes);
  if (!message) return;
  const std::string written = cluster::encode(*message);
  const std::optional<Message> again = cluster::decode<Message>(written);
  require(again && cluster::encode(*again) == written, "a node message survives a round trip");
}

template <class... Messages>
void check_node_messages(std::string_view bytes) {
  (check_node_message<Messages>(bytes), ...);
}

void feed_node(std::string_view input) {
  using namespace cluster;
  OfflineNode node;
  node.add_subscribers();
  while (!input.empty()) {
    std::string_view bytes = take_part(input);
    const std::string kind{take_part(bytes, " ")};
    if (kind == "event") {
      relay_event(node, bytes);
    } else if (kind == "raw") {
      node.receive_node_message(bytes);
    } else {
      check_node_messages<Envelope, Subscribe, Disconnect, Refresh, NodeStatus, ChannelCounts,
                          ConnectionList, SubscriberList, BusiestQuestion, BanList>(bytes);
      node.receive_node_message(kFormatVersion +
                                encode(Envelope{kind, "other", std::string{bytes}, 1}));
    }
  }
  node.finish();
}

}  // namespace

void fuzz_cluster(std::string_view input) {
  std::string_view bytes = input;
  const std::string_view protocol = take_part(bytes, " ");
  if (protocol != "redis" && protocol != "nats") return feed_node(input);
  const auto read = protocol == "redis" ? read_redis : read_nats;
  require(read(bytes, bytes.size()) == read(bytes, 3), "a stream is the same however it is cut");
}

}  // namespace gyre::fuzz
