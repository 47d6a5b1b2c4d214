// Parts: what happens to a shared poll. The first part chooses its mode. Each other part is a
// letter, the digit of one of two clients, and an argument:
//
//     s, l    The client subscribes, or leaves the channel.
//     t, u    It tracks the keys `a=5,b` with a valid signature, or untracks `a,b`.
//     c       It sends these bytes as a command.
//     a       The backend gives this answer to the next poll.
//     p, e    The server API publishes this; the broker delivers this data.
//     w       A second passes.

#include <array>
#include <memory>
#include <string>
#include <vector>

#include <boost/algorithm/hex.hpp>

#include "server/auth/keys.hpp"
#include "server/poll/poll_metrics.hpp"
#include "tests/fuzz/offline_node.hpp"
#include "tests/fuzz/targets.hpp"

namespace gyre::fuzz {
namespace {

constexpr const char* kPollChannel = "poll:a";
constexpr const char* kPollSecret = "secret";

config::Config poll_config(bool is_versioned) {
  config::Config config = permissive_config();
  config.shared_poll = {.hmac_secret_key = kPollSecret, .concurrency_limit = 1};
  config.channel.proxy.shared_poll_refresh.endpoint = "http://backend.invalid";
  config.channel.namespaces.push_back(
      {.name = "poll",
       .subscription_type = config::SubscriptionType::shared_poll,
       .shared_poll = {.mode = is_versioned ? config::PollMode::versioned : config::PollMode::unset,
                       .refresh_interval = std::chrono::seconds{1},
                       .refresh_batch_size = 2,
                       .max_keys_per_connection = 4,
                       .publish_enabled = is_versioned},
       .allowed_delta_types = {"fossil"},
       .allow_subscribe_for_client = true});
  return config;
}

proto::SubRefreshRequest signed_track(std::string_view list) {
  const std::string nul(1, '\0');
  proto::TrackBatch batch;
  std::vector<std::string> keys;
  while (!list.empty()) {
    std::string_view item = take_part(list, ",");
    keys.emplace_back(take_part(item, "="));
    batch.items.push_back({keys.back(), parse_integer<std::uint64_t>(item).value_or(0)});
  }
  const std::string hash = boost::algorithm::hex_lower(sha256(join(keys, nul)));
  const std::string mac = HmacKey{kPollSecret}.sign(*Algorithm::find("HS256"),
                                                    join({"1", "0", "u", kPollChannel, hash}, nul));
  batch.signature = "1:0:" + boost::algorithm::hex_lower(mac);
  return {.channel = kPollChannel, .type = proto::SubRefreshRequest::type_track, .track = {batch}};
}

void act_as_client(Peer& peer, proto::Format format, char action, std::string_view argument) {
  if (action == 's') {
    peer.send_command(format, {2, proto::SubscribeRequest{
                                      .channel = kPollChannel, .delta = "fossil", .type = 4}});
  } else if (action == 'l') {
    peer.send_command(format, {3, proto::UnsubscribeRequest{kPollChannel}});
  } else if (action == 't') {
    peer.send_command(format, {4, signed_track(argument)});
  } else if (action == 'u') {
    proto::SubRefreshRequest untrack{kPollChannel, "", proto::SubRefreshRequest::type_untrack};
    while (!argument.empty()) untrack.untrack.emplace_back(take_part(argument, ","));
    peer.send_command(format, {5, untrack});
  } else if (action == 'c') {
    peer.send_frame(format == proto::Format::json ? Peer::kText : Peer::kBinary, argument);
  }
}

}  // namespace

void fuzz_poll(std::string_view input) {
  OfflineNode node{poll_config(take_part(input) == "versioned")};
  const std::array formats{proto::Format::json, proto::Format::protobuf};
  const std::array peers{&node.accept(), &node.accept()};
  peers[0]->upgrade("websocket");
  peers[1]->upgrade("websocket?format=protobuf");
  for (const std::size_t i : {0, 1})
    peers[i]->send_command(formats[i], {1, proto::ConnectRequest{}});

  while (!input.empty()) {
    const std::string_view part = take_part(input);
    if (part.size() < 2) continue;
    const std::string argument{part.substr(2)};
    const std::size_t client = part[1] == '1' ? 1 : 0;
    if (part[0] == 'a') {
      node.backend().responses.emplace_back(HttpClient::Response{200, {}, argument});
    } else if (part[0] == 'p') {
      node.post("/api/shared_poll_publish", argument);
    } else if (part[0] == 'e') {
      node.receive_event({.channel = kPollChannel,
                          .publication = std::make_shared<proto::Publication>(
                              proto::Publication{.data = argument})});
    } else if (part[0] == 'w') {
      node.pass(std::chrono::seconds{1});
    } else {
      act_as_client(*peers[client], formats[client], part[0], argument);
    }
  }
  node.finish();
  node.pass(std::chrono::minutes{1});
  require(poll_metrics::keys.value() == 0 && poll_metrics::channels.value() == 0,
          "nothing is polled once the clients have left");
}

}  // namespace gyre::fuzz
