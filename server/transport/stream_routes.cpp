// The routes of SSE and HTTP streaming: those that open a stream, and the emulation route, which
// carries the commands of two-way streams.

#include <functional>
#include <memory>
#include <utility>

#include "proto/codec.hpp"
#include "proto/json_reader.hpp"
#include "server/cluster/peers.hpp"
#include "server/http/error_responses.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/transport/event_source_client.hpp"
#include "server/transport/routes.hpp"
#include "server/transport/stream_client.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

constexpr std::chrono::seconds kWriteTimeout{1};  // Without progress.

// Sets of methods, in the form of an Allow header.
constexpr std::string_view kGetOrPost = "GET, POST";
constexpr std::string_view kGetOrPostWithPreflight = "GET, POST, OPTIONS";
constexpr std::string_view kPostWithPreflight = "POST, OPTIONS";

constexpr std::string_view kNoSuchNode = "no running node has that id";

// Returns the response to a CORS preflight, or a 405 if the method is not among `methods`.
std::optional<HttpResponse> check_method(std::string_view methods, const HttpRequest& request) {
  for (std::string_view rest = methods; take_until(", ", rest) != request.method;) {
    if (rest.empty()) return refuse_method(request, methods);
  }
  if (request.method != "OPTIONS") return std::nullopt;
  return HttpResponse{.status = 204,
                      .headers = {{"Access-Control-Max-Age", "300"},
                                  {"Access-Control-Allow-Methods", std::string{methods}}}};
}

bool has_protobuf_body(const HttpRequest& request) {
  return request.headers.get("Content-Type") == content_type_of(StreamFormat::protobuf);
}

std::string initial_input(const HttpRequest& request) {
  return request.method == "GET" ? request.query_parameter("cf_connect") : request.body;
}

// For a one-way endpoint. Of those, only `uni_sse` takes a GET, and so a plain request.
Expected<proto::ConnectRequest, std::string> connect_request_of(const HttpRequest& request) {
  if (is_plain_request(request)) return plain_connect_request(request);
  const std::string text = initial_input(request);
  if (text.empty() && request.method == "GET") return proto::ConnectRequest{};
  auto connect = parse_connect_request(text);
  if (!connect) return "malformed connect request: " + connect.error().describe();
  return std::move(*connect);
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
  HttpResponse refusal{.status = 400};
  if (is_plain_request(request)) refusal = HttpResponse::text(400, connect.error() + '\n');
  return refuse_request(request, std::move(refusal), connect.error());
}

std::unique_ptr<StreamClient> make_client(const StreamEndpoint& endpoint, StreamFormat format,
                                          Loop& loop, const HttpRequest& request,
                                          std::unique_ptr<Socket> socket) {
  Dialect dialect = endpoint.is_two_way() ? Dialect::json : Dialect::one_way;
  if (dialect == Dialect::one_way && format == StreamFormat::events) {
    return std::make_unique<EventSourceClient>(endpoint, loop, std::move(socket), request);
  }
  if (dialect == Dialect::json && format == StreamFormat::lines && has_protobuf_body(request)) {
    format = StreamFormat::protobuf;
    dialect = Dialect::protobuf;
  }
  const StreamClient::Encoding encoding{format, stream_framing(format, !request.http_1_0), dialect};
  return std::make_unique<StreamClient>(endpoint, loop, std::move(socket), request, encoding);
}

void open_stream(const StreamEndpoint& endpoint, StreamFormat format, Loop& loop,
                 const HttpRequest& request, std::unique_ptr<Socket> socket) {
  auto client = make_client(endpoint, format, loop, request, std::move(socket));
  if (endpoint.is_two_way()) {
    client->receive(initial_input(request));
  } else {
    client->connect(std::move(*connect_request_of(request)));
  }
  endpoint.node.connections.adopt(std::move(client));
}

Route stream_route(const std::shared_ptr<const StreamEndpoint>& endpoint, StreamFormat format,
                   Route::Check check_head) {
  Route route = endpoint->node.admission.route(EndpointKind::http_stream, std::move(check_head));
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

std::optional<HttpResponse> check_event_source_head(const HttpRequest& request) {
  if (auto response = check_method(kGetOrPostWithPreflight, request)) return response;
  return check_not_ended(request);
}

// A node that is full or stopping must not make an EventSource give up for good.
Route::Check letting_reconnects_retry(Route::Check check) {
  return [check = std::move(check)](const HttpRequest& request) {
    std::optional<HttpResponse> response = check(request);
    if (response && is_reconnect(request)) response = as_retry_if_temporary(std::move(*response));
    return response;
  };
}

Route route_for(const std::shared_ptr<const StreamEndpoint>& endpoint, StreamFormat format) {
  if (format != StreamFormat::events) {
    return stream_route(endpoint, format, std::bind_front(check_method, kPostWithPreflight));
  }
  // The SDK's EventSource can only GET, and sends no header that would need a CORS preflight.
  if (endpoint->is_two_way()) {
    return stream_route(endpoint, format, std::bind_front(check_method, kGetOrPost));
  }
  Route route = stream_route(endpoint, format, check_event_source_head);
  route.check_head = letting_reconnects_retry(std::move(route.check_head));
  route.check_body = letting_reconnects_retry(std::move(route.check_body));
  return route;
}

Async<EngineResult<cluster::EmulationReceipt>> deliver(EmulationInboxes& inboxes, Loop& loop,
                                                       cluster::Emulation emulation) {
  auto delivering =
      inboxes.deliver(loop, std::move(emulation.session), std::move(emulation.commands));
  const EmulationStatus status = co_await delivering;
  if (status == EmulationStatus::no_session)
    log::debug("emulation request for a session that is not open");
  co_return cluster::EmulationReceipt{static_cast<std::uint32_t>(status)};
}

HttpResponse emulation_response(const HttpRequest& request,
                                const cluster::EmulationReceipt& delivered) {
  if (delivered.receipt != static_cast<std::uint32_t>(EmulationStatus::overloaded))
    return {.status = 204};
  return refuse_request(request, {.status = 429},
                        "too many emulation requests are waiting for the session");
}

Async<HttpResponse> emulate(const TransportContext& node, EmulationInboxes& inboxes, Loop& loop,
                            const HttpRequest& request) {
  const proto::Format format =
      has_protobuf_body(request) ? proto::Format::protobuf : proto::Format::json;
  proto::EmulationRequest emulation;
  if (const auto malformed = proto::decode(format, request.body, emulation)) {
    co_return refuse_request(request, {.status = 400},
                             "malformed emulation request: " + malformed->describe());
  }
  const bool is_local = emulation.node == node.sessions.node_id;
  if (!is_local && (emulation.node.empty() || node.peers.alone())) {
    co_return refuse_request(request, {.status = 404}, kNoSuchNode);
  }

  std::optional<std::string> commands = std::move(emulation.data);
  if (format == proto::Format::json) commands = proto::parse_json_string(*commands);
  if (!commands)
    co_return refuse_request(request, {.status = 400}, "data is not a string that holds commands");
  cluster::Emulation input{std::move(emulation.session), std::move(*commands)};

  if (is_local) {
    auto delivering = deliver(inboxes, loop, std::move(input));
    const auto receipt = co_await delivering;
    co_return emulation_response(request, *receipt);
  }
  auto asking = node.peers.ask(loop, std::move(input), emulation.node);
  const auto receipts = co_await asking;
  if (!receipts) {
    static log::Throttled failed{"emulation request not passed on"};
    failed.error({{"node", emulation.node}, {"error", receipts.error().message}});
    co_return HttpResponse{.status = 500};
  }
  co_return receipts->empty() ? refuse_request(request, {.status = 404}, kNoSuchNode)
                              : emulation_response(request, receipts->front());
}

Route emulation_route(const TransportContext& node,
                      const std::shared_ptr<EmulationInboxes>& inboxes) {
  const config::Emulation& options = node.config.emulation;
  const auto check_head = [&admission = node.admission](const HttpRequest& request) {
    if (auto refusal = admission.check_sender(request, EndpointKind::auxiliary)) return refusal;
    return check_method(kPostWithPreflight, request);
  };
  return {.check_head = check_head,
          .add_headers = ClientAdmission::add_cors,
          .max_body_bytes = static_cast<std::size_t>(options.max_request_body_size),
          .max_body_option = "emulation.max_request_body_size",
          .respond = [node, inboxes](Loop& loop, const HttpRequest& request) {
            return emulate(node, *inboxes, loop, request);
          }};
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
    router.add(options.handler_prefix, route_for(endpoint, format));
  };
  add("sse", config.sse, /*two_way=*/true, StreamFormat::events);
  add("uni_sse", config.uni_sse, /*two_way=*/false, StreamFormat::events);
  add("http_stream", config.http_stream, /*two_way=*/true, StreamFormat::lines);
  add("uni_http_stream", config.uni_http_stream, /*two_way=*/false, StreamFormat::lines);

  node.peers.answer<cluster::Emulation>(
      [inboxes, &home = node.peers.home()](cluster::Emulation emulation) {
        return deliver(*inboxes, home, std::move(emulation));
      });
  if (config.sse.enabled || config.http_stream.enabled) {
    router.add(config.emulation.handler_prefix, emulation_route(node, inboxes));
  }
}

}  // namespace gyre
