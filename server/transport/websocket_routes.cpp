#include <memory>
#include <utility>

#include "server/http/error_responses.hpp"
#include "server/transport/handshake.hpp"
#include "server/transport/routes.hpp"
#include "server/transport/websocket_client.hpp"

namespace gyre {
namespace {

constexpr std::string_view kJsonSubprotocol = "centrifuge-json";
constexpr std::string_view kProtobufSubprotocol = "centrifuge-protobuf";

FramingByDialect make_framings(const config::WebSocketOptions& two_way,
                               const config::WebSocketOptions& one_way) {
  const auto make = [&](Dialect dialect) {
    const config::WebSocketOptions& options = dialect == Dialect::one_way ? one_way : two_way;
    return DeflatingFraming{dialect == Dialect::protobuf ? Opcode::binary : Opcode::text,
                            separator_of(dialect),
                            {static_cast<int>(options.compression_level),
                             static_cast<std::size_t>(options.compression_min_size)}};
  };
  return {make(Dialect{0}), make(Dialect{1}), make(Dialect{2})};
}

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
      endpoint.options.compression ? negotiate_deflate(request.headers) : "";
  auto owned = std::make_unique<WebSocketClient>(
      endpoint, loop, std::move(socket), traits, !extensions.empty(),
      endpoint.node.admission.request_identity_of(request));
  WebSocketClient& client = *owned;
  client.open(handshake_response(request, subprotocol, extensions));
  if (!traits.pings || traits.dialect == Dialect::one_way) client.start_frame_pings();
  endpoint.node.connections.adopt(std::move(owned));
  return client;
}

Route two_way_route(const TransportContext& node, const config::WebSocket& options,
                    const FramingByDialect& framings) {
  const auto endpoint = std::make_shared<const WebSocketEndpoint>(WebSocketEndpoint{
      node, options, framings, writer_config(node.client_config, options.write_timeout)});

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

std::optional<HttpResponse> check_one_way_handshake(const HttpRequest& request) {
  const std::string text = request.query_parameter("cf_connect");
  if (text.empty()) return check_upgrade(request);
  const auto connect = parse_connect_request(text);
  if (connect) return check_upgrade(request);
  return refuse_request(request, HttpResponse::text(400, "invalid connect request\n"),
                        "cf_connect: " + connect.error().describe());
}

Route one_way_route(const TransportContext& node, const config::UniWebSocket& options,
                    const FramingByDialect& framings) {
  WriterConfig writer = writer_config(node.client_config, options.write_timeout);
  if (!options.join_push_messages) writer.max_frame_messages = 1;
  const auto endpoint = std::make_shared<const WebSocketEndpoint>(
      WebSocketEndpoint{node, options, framings, writer, !options.disable_closing_handshake});
  const TransportTraits traits{.dialect = Dialect::one_way,
                               .disconnect_push = !options.disable_disconnect_push};

  Route route = node.admission.route(EndpointKind::websocket, check_one_way_handshake);
  route.take_over = [endpoint, traits](Loop& loop, const HttpRequest& request, auto socket) {
    WebSocketClient& client = upgrade(*endpoint, loop, request, std::move(socket), traits);
    const std::string text = request.query_parameter("cf_connect");
    if (!text.empty()) client.connect(std::move(*parse_connect_request(text)));
  };
  return route;
}

}  // namespace

void add_websocket_routes(Router& router, const TransportContext& node) {
  const config::Transports& config = node.config;
  const FramingByDialect framings = make_framings(config.websocket, config.uni_websocket);
  if (!config.websocket.disabled) {
    router.add(config.websocket.handler_prefix, two_way_route(node, config.websocket, framings));
  }
  if (config.uni_websocket.enabled) {
    router.add(config.uni_websocket.handler_prefix,
               one_way_route(node, config.uni_websocket, framings));
  }
}

}  // namespace gyre
