#include <functional>
#include <memory>
#include <utility>

#include "proto/codec.hpp"
#include "server/http/error_responses.hpp"
#include "server/transport/http_checks.hpp"
#include "server/transport/routes.hpp"
#include "server/transport/stream_client.hpp"

namespace gyre {
namespace {

constexpr std::chrono::seconds kWriteTimeout{1};  // Without progress.

std::string initial_input(const HttpRequest& request) {
  return request.method == "GET" ? request.query_parameter("cf_connect") : request.body;
}

Expected<proto::ConnectRequest, proto::DecodeError> connect_request_of(const HttpRequest& request) {
  const std::string text = initial_input(request);
  if (text.empty() && request.method == "GET") return proto::ConnectRequest{};
  return parse_connect_request(text);
}

std::optional<HttpResponse> check_initial_input(const StreamEndpoint& endpoint,
                                                const HttpRequest& request) {
  if (auto refusal = endpoint.node.admission.check_capacity()) return refusal;
  if (endpoint.is_two_way()) {
    if (request.method != "GET" || !initial_input(request).empty()) return std::nullopt;
    return refuse_request(request, {.status = 400}, "the query has no cf_connect");
  }
  const auto connect = connect_request_of(request);
  if (connect) return std::nullopt;
  return refuse_request(request, {.status = 400},
                        "malformed connect request: " + connect.error().describe());
}

void open_stream(const StreamEndpoint& endpoint, StreamFormat format, Loop& loop,
                 const HttpRequest& request, std::unique_ptr<Socket> socket) {
  if (endpoint.is_two_way() && format == StreamFormat::lines && has_protobuf_body(request)) {
    format = StreamFormat::protobuf;
  }
  auto client = std::make_unique<StreamClient>(endpoint, loop, std::move(socket), request, format);
  if (endpoint.is_two_way()) {
    client->receive(initial_input(request));
  } else {
    client->connect(std::move(*connect_request_of(request)));
  }
  endpoint.node.connections.adopt(std::move(client));
}

Route stream_route(const std::shared_ptr<const StreamEndpoint>& endpoint, StreamFormat format) {
  // EventSource can only GET, and sends no header that would need a CORS preflight.
  const std::string_view methods =
      format == StreamFormat::events ? allow::kGetOrPost : allow::kPostWithPreflight;
  Route route = endpoint->node.admission.route(EndpointKind::http_stream,
                                               std::bind_front(check_method, methods));
  route.max_body_bytes = static_cast<std::size_t>(endpoint->options.max_request_body_size);
  route.max_body_option = std::string{endpoint->name} + ".max_request_body_size";
  route.check_body = [endpoint](const HttpRequest& request) {
    return check_initial_input(*endpoint, request);
  };
  route.take_over = [endpoint, format](Loop& loop, const HttpRequest& request, auto socket) {
    open_stream(*endpoint, format, loop, request, std::move(socket));
  };
  return route;
}

}  // namespace

void add_stream_routes(Router& router, const TransportContext& node) {
  const config::Transports& config = node.config;
  const auto inboxes = std::make_shared<EmulationInboxes>();

  const auto add = [&](std::string_view name, const config::HttpStream& options, bool two_way,
                       StreamFormat format) {
    if (!options.enabled) return;
    const auto endpoint = std::make_shared<const StreamEndpoint>(
        StreamEndpoint{name, node, options, writer_config(node.client_config, kWriteTimeout),
                       two_way ? inboxes : nullptr});
    router.add(options.handler_prefix, stream_route(endpoint, format));
  };
  add("sse", config.sse, /*two_way=*/true, StreamFormat::events);
  add("uni_sse", config.uni_sse, /*two_way=*/false, StreamFormat::events);
  add("http_stream", config.http_stream, /*two_way=*/true, StreamFormat::lines);
  add("uni_http_stream", config.uni_http_stream, /*two_way=*/false, StreamFormat::lines);
  add_emulation_route(router, node, inboxes);
}

}  // namespace gyre
