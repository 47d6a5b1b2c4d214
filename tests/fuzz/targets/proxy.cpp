// Parts: what the backend answers, in turn, while a client connects, subscribes, publishes, calls
// and is refreshed. Each is the body of a 200, or a whole response if it starts as one. The first
// part only chooses the client's format, and with ` map` after that, has it use a map instead.

#include <algorithm>

#include "server/http_client/reply.hpp"
#include "tests/fuzz/offline_node.hpp"
#include "tests/fuzz/targets.hpp"

namespace gyre::fuzz {
namespace {

HttpClient::Result read_http_reply(std::string_view bytes, std::size_t piece_size) {
  constexpr std::size_t kMaxBodySize = 1024;
  HttpReplyParser reader{{.max_body_size = kMaxBodySize}};
  for (;;) {
    const std::span<char> room = reader.prepare();
    const std::size_t size = bytes.copy(room.data(), std::min(piece_size, room.size()));
    bytes.remove_prefix(size);
    const HttpReplyParser::Result progress = reader.commit(size);
    if (!progress) return progress.error();
    if (*progress == HttpReplyParser::Progress::done) break;
    require(size > 0, "a reply ends with its stream");
  }
  require(reader.keep_alive() <= std::chrono::minutes{1}, "no connection is kept for long");
  HttpClient::Result response = reader.take();
  require(!response || response->body.size() <= kMaxBodySize, "a body is within its limit");
  return response;
}

HttpClient::Result response_of(std::string_view bytes) {
  if (!bytes.starts_with("HTTP/")) return HttpClient::Response{200, {}, std::string{bytes}};
  HttpClient::Result whole = read_http_reply(bytes, bytes.size());
  const HttpClient::Result pieces = read_http_reply(bytes, 7);
  require(!whole || !pieces || (whole->status == pieces->status && whole->body == pieces->body),
          "a reply is the same however it is cut", bytes);
  return whole;
}

void use_stream(Peer& peer, proto::Format format) {
  peer.send_command(format, {2, proto::SubscribeRequest{.channel = "proxied:a"}});
  peer.send_command(format, {3, proto::PublishRequest{"proxied:a", "1"}});
  peer.send_command(format, {4, proto::RPCRequest{"2", "call"}});
  peer.send_command(format, {5, proto::PresenceRequest{"proxied:a"}});
  peer.send_command(format, {6, proto::HistoryRequest{"proxied:a", -1}});
}

void use_map(Peer& peer, proto::Format format) {
  constexpr std::int32_t kMap = proto::PublishRequest::type_map;
  peer.send_command(format,
                    {2, proto::SubscribeRequest{.channel = "checked:a",
                                                .delta = "fossil",
                                                .type = kMap,
                                                .phase = proto::SubscribeRequest::phase_state}});
  peer.send_command(format, {3, proto::PublishRequest{"checked:a", "1", kMap, "k"}});
  peer.send_command(format, {4, proto::PublishRequest{"checked:a", "2", kMap, "k"}});
  peer.send_command(format, {5, proto::PublishRequest{"checked:a", "", kMap, "k", true}});
}

}  // namespace

void fuzz_proxy(std::string_view input) {
  config::Config config = permissive_config();
  config.client.user_id_http_header.clear();
  config.client.proxy.connect.enabled = config.client.proxy.refresh.enabled = true;
  config.client.pong_timeout = std::chrono::seconds{-1};
  OfflineNode node{std::move(config)};

  std::string_view choices = take_part(input);
  const bool json = take_part(choices, " ") == "json";
  while (!input.empty()) node.backend().responses.push_back(response_of(take_part(input)));

  const proto::Format format = json ? proto::Format::json : proto::Format::protobuf;
  Peer& peer = node.accept();
  peer.upgrade(json ? "websocket" : "websocket?format=protobuf");
  peer.send_command(format, {1, proto::ConnectRequest{}});
  choices == "map" ? use_map(peer, format) : use_stream(peer, format);
  node.pass(std::chrono::minutes{1});
  node.finish();
}

}  // namespace gyre::fuzz
