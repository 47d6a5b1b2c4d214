#include <memory>
#include <utility>

#include "proto/codec.hpp"
#include "server/http/error_responses.hpp"
#include "server/transport/deflate_offer.hpp"
#include "server/transport/routes.hpp"
#include "server/transport/websocket_client.hpp"

namespace gyre {
namespace {

constexpr std::string_view kJsonSubprotocol = "centrifuge-json";
constexpr std::string_view kProtobufSubprotocol = "centrifuge-protobuf";

std::string_view subprotocol_of(const HttpRequest& request) {
  for (const std::string_view offer : request.headers.list("Sec-WebSocket-Protocol")) {
    if (offer == kJsonSubprotocol || offer == kProtobufSubprotocol) return offer;
  }
  return {};
}

WebSocketClient& upgrade(const WebSocketEndpoint& endpoint, Loop& loop, const HttpRequest& request,
                         std::unique_ptr<Socket> socket, TransportTraits traits,
                         std::string_view subprotocol = {}) {
  const std::string_view extensions =
      endpoint.options.compression ? answer_deflate_offer(request.headers) : "";
  auto owned = std::make_unique<WebSocketClient>(endpoint, loop, std::move(socket), traits,
                                                 !extensions.empty(),
                                                 endpoint.node.admission.greeting_of(request));
  WebSocketClient& client = *owned;
  client.open({.key = request.headers.get("Sec-WebSocket-Key"),
               .subprotocol = subprotocol,
               .extensions = extensions});
  if (!traits.pings || traits.dialect == Dialect::one_way) client.keep_alive_by_frames();
  endpoint.node.connections.adopt(std::move(owned));
  return client;
}

Route two_way_route(const TransportContext& node, const config::WebSocket& options) {
  const auto endpoint = std::make_shared<const WebSocketEndpoint>(WebSocketEndpoint{
      node, options, writer_config(node.sessions.config.client, options.write_timeout)});

  Route route = node.admission.route(EndpointKind::websocket, check_upgrade);
  route.take_over = [endpoint](Loop& loop, const HttpRequest& request, auto socket) {
    const std::string_view subprotocol = subprotocol_of(request);
    const bool protobuf = subprotocol == kProtobufSubprotocol ||
                          request.query_parameter("format") == "protobuf" ||
                          request.query_parameter("cf_protocol") == "protobuf";
    const TransportTraits traits{
        .dialect = protobuf ? Dialect::protobuf : Dialect::json,
        .pings = request.query_parameter("cf_ws_frame_ping_pong") != "true"};
    upgrade(*endpoint, loop, request, std::move(socket), traits, subprotocol);
  };
  return route;
}

// Nothing if the query has none. `malformed` says whether what it has is no good.
std::optional<proto::ConnectRequest> connect_in_query(
    const HttpRequest& request, std::optional<proto::DecodeError>& malformed) {
  const std::string text = request.query_parameter("cf_connect");
  if (text.empty()) return std::nullopt;
  proto::ConnectRequest connect;
  malformed = proto::decode(proto::Format::json, text, connect);
  return connect;
}

std::optional<HttpResponse> check_one_way_handshake(const HttpRequest& request) {
  std::optional<proto::DecodeError> malformed;
  if (!connect_in_query(request, malformed) || !malformed) return check_upgrade(request);
  return refuse_request(request, HttpResponse::text(400, "invalid connect request\n"),
                        "cf_connect: " + malformed->describe());
}

Route one_way_route(const TransportContext& node, const config::UniWebSocket& options) {
  WriterConfig writer = writer_config(node.sessions.config.client, options.write_timeout);
  if (!options.join_push_messages) writer.max_frame_messages = 1;
  const auto endpoint = std::make_shared<const WebSocketEndpoint>(
      WebSocketEndpoint{node, options, writer, !options.disable_closing_handshake});
  const TransportTraits traits{.dialect = Dialect::one_way,
                               .disconnect_push = !options.disable_disconnect_push};

  Route route = node.admission.route(EndpointKind::websocket, check_one_way_handshake);
  route.take_over = [endpoint, traits](Loop& loop, const HttpRequest& request, auto socket) {
    WebSocketClient& client = upgrade(*endpoint, loop, request, std::move(socket), traits);
    std::optional<proto::DecodeError> malformed;
    if (auto connect = connect_in_query(request, malformed)) client.connect(std::move(*connect));
  };
  return route;
}

}  // namespace

void add_websocket_routes(Router& router, const TransportContext& node) {
  const config::Config& config = node.sessions.config;
  if (!config.websocket.disabled) {
    router.add(config.websocket.handler_prefix, two_way_route(node, config.websocket));
  }
  if (config.uni_websocket.enabled) {
    router.add(config.uni_websocket.handler_prefix, one_way_route(node, config.uni_websocket));
  }
}

}  // namespace gyre
