#include <functional>
#include <memory>
#include <utility>

#include "proto/codec.hpp"
#include "server/transport/http_checks.hpp"
#include "server/transport/routes.hpp"
#include "server/transport/stream_client.hpp"

namespace gyre {
namespace {

constexpr std::chrono::seconds kWriteTimeout{1};  // Without progress.

using SharedStreamEndpoint = std::shared_ptr<const StreamEndpoint>;

// EventSource can only GET, and sends no header that would need a preflight.
Route route_to(const StreamEndpoint& endpoint, StreamFormat format) {
  const std::string_view methods =
      format == StreamFormat::events ? allow::kGetOrPost : allow::kPostWithPreflight;
  Route route = endpoint.node.admission.route(EndpointKind::http_stream,
                                              std::bind_front(check_method, methods));
  route.max_body_bytes = static_cast<std::size_t>(endpoint.options.max_request_body_size);
  route.max_body_option = std::string{endpoint.name} + ".max_request_body_size";
  return route;
}

std::string first_input(const HttpRequest& request) {
  return request.method == "GET" ? request.query_parameter("cf_connect") : request.body;
}

Route two_way_route(const SharedStreamEndpoint& endpoint, StreamFormat json_format) {
  Route route = route_to(*endpoint, json_format);
  route.check_body = [endpoint](const HttpRequest& request) -> std::optional<HttpResponse> {
    if (auto refusal = endpoint->node.admission.check_room()) return refusal;
    if (request.method != "GET" || !first_input(request).empty()) return std::nullopt;
    return refuse_request(request, 400, "the query has no cf_connect");
  };
  route.take_over = [endpoint, json_format](Loop& loop, const HttpRequest& request, auto socket) {
    const bool binary = json_format == StreamFormat::lines && has_protobuf_body(request);
    auto client = std::make_unique<StreamClient>(*endpoint, loop, std::move(socket), request,
                                                 binary ? StreamFormat::protobuf : json_format);
    client->receive(first_input(request));
    endpoint->node.connections.adopt(std::move(client));
  };
  return route;
}

Expected<proto::ConnectRequest, proto::DecodeError> connect_request_of(const HttpRequest& request) {
  proto::ConnectRequest connect;
  const std::string text = first_input(request);
  if (text.empty() && request.method == "GET") return connect;
  if (auto malformed = proto::decode(proto::Format::json, text, connect)) return *malformed;
  return connect;
}

Route one_way_route(const SharedStreamEndpoint& endpoint, StreamFormat format) {
  Route route = route_to(*endpoint, format);
  route.check_body = [endpoint](const HttpRequest& request) -> std::optional<HttpResponse> {
    if (auto refusal = endpoint->node.admission.check_room()) return refusal;
    auto connect = connect_request_of(request);
    if (connect) return std::nullopt;
    return refuse_request(request, 400, "malformed connect request: " + connect.error().describe());
  };
  route.take_over = [endpoint, format](Loop& loop, const HttpRequest& request, auto socket) {
    auto client =
        std::make_unique<StreamClient>(*endpoint, loop, std::move(socket), request, format);
    client->connect(std::move(*connect_request_of(request)));
    endpoint->node.connections.adopt(std::move(client));
  };
  return route;
}

}  // namespace

void add_stream_routes(Router& router, const TransportContext& node) {
  const config::Config& config = node.sessions.config;
  const auto inboxes = std::make_shared<Inboxes>();

  const auto add = [&](std::string_view name, const config::HttpStream& options, bool two_way,
                       StreamFormat format) {
    if (!options.enabled) return;
    const auto endpoint = std::make_shared<const StreamEndpoint>(
        StreamEndpoint{name, node, options, writer_config(config.client, kWriteTimeout),
                       two_way ? inboxes : nullptr});
    router.add(options.handler_prefix,
               two_way ? two_way_route(endpoint, format) : one_way_route(endpoint, format));
  };
  add("sse", config.sse, /*two_way=*/true, StreamFormat::events);
  add("uni_sse", config.uni_sse, /*two_way=*/false, StreamFormat::events);
  add("http_stream", config.http_stream, /*two_way=*/true, StreamFormat::lines);
  add("uni_http_stream", config.uni_http_stream, /*two_way=*/false, StreamFormat::lines);
  add_emulation_route(router, node, inboxes);
}

}  // namespace gyre
