#include "server/transport/stream_routes.hpp"

#include <memory>
#include <utility>

#include "proto/codec.hpp"
#include "proto/json_reader.hpp"
#include "server/cluster/peers.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/transport/stream_client.hpp"

namespace gyre {
namespace {

constexpr std::chrono::seconds kWriteTimeout{1};  // Without progress.

// As the Allow header lists them.
constexpr std::string_view kGet = "GET";
constexpr std::string_view kGetOrPost = "GET, POST";
constexpr std::string_view kPostWithPreflight = "POST, OPTIONS";

bool is_among(std::string_view methods, std::string_view method) {
  const std::size_t comma = methods.find(", ");
  return methods.substr(0, comma) == method ||
         (comma != std::string_view::npos && is_among(methods.substr(comma + 2), method));
}

// The answer to a preflight, or to a method that is not among `methods`.
std::optional<HttpResponse> check_method(std::string_view methods, const HttpRequest& request) {
  if (!is_among(methods, request.method)) {
    return HttpResponse{.status = 405, .headers = {{"Allow", std::string{methods}}}};
  }
  if (request.method != "OPTIONS") return std::nullopt;
  return HttpResponse{.status = 204,
                      .headers = {{"Access-Control-Max-Age", "300"},
                                  {"Access-Control-Allow-Methods", std::string{methods}}}};
}

HttpResponse refuse(const HttpRequest& request, int status, std::string_view reason) {
  log::info("HTTP request refused",
            {{"path", request.path}, {"status", status}, {"reason", reason}});
  return {.status = status};
}

bool is_protobuf(const HttpRequest& request) {
  return request.headers.get("Content-Type") == content_type_of(StreamFormat::protobuf);
}

// The streams.

using SharedStreamEndpoint = std::shared_ptr<const StreamEndpoint>;

SharedStreamEndpoint make_endpoint(const TransportContext& node, const config::HttpStream& options,
                                   std::shared_ptr<Inboxes> inboxes) {
  return std::make_shared<const StreamEndpoint>(
      StreamEndpoint{node, options, writer_config(node.sessions.config.client, kWriteTimeout),
                     std::move(inboxes)});
}

// EventSource can only GET, and sends no header that would need a preflight.
Route route_to(const StreamEndpoint& endpoint, StreamFormat format) {
  const std::string_view methods = format == StreamFormat::events ? kGetOrPost : kPostWithPreflight;
  Gate& gate = endpoint.node.gate;
  const auto screen = [&gate, methods](const HttpRequest& request) {
    const std::optional<HttpResponse> refusal = gate.check_limits();
    return refusal ? refusal : check_method(methods, request);
  };
  return {.screen = screen,
          .decorate = std::bind_front(&Gate::add_cors, &gate),
          .max_body_bytes = static_cast<std::size_t>(endpoint.options.max_request_body_size)};
}

std::string first_input(const HttpRequest& request) {
  return request.method == "GET" ? request.query_parameter("cf_connect") : request.body;
}

Route two_way_route(const SharedStreamEndpoint& endpoint, StreamFormat json_format) {
  Route route = route_to(*endpoint, json_format);
  route.screen_body = [](const HttpRequest& request) -> std::optional<HttpResponse> {
    if (request.method != "GET" || !first_input(request).empty()) return std::nullopt;
    return refuse(request, 400, "the query has no cf_connect");
  };
  route.take_over = [endpoint, json_format](Loop& loop, const HttpRequest& request, auto socket) {
    const bool binary = json_format == StreamFormat::lines && is_protobuf(request);
    auto client = std::make_unique<StreamClient>(*endpoint, loop, std::move(socket), request,
                                                 binary ? StreamFormat::protobuf : json_format);
    client->receive(first_input(request));
    endpoint->node.connections.adopt(std::move(client));
  };
  return route;
}

Expected<proto::ConnectRequest, proto::Malformed> connect_request_of(const HttpRequest& request) {
  proto::ConnectRequest connect;
  const std::string text = first_input(request);
  if (text.empty() && request.method == "GET") return connect;
  if (auto malformed = proto::decode(proto::Format::json, text, connect)) return *malformed;
  return connect;
}

Route one_way_route(const SharedStreamEndpoint& endpoint, StreamFormat format) {
  Route route = route_to(*endpoint, format);
  route.screen_body = [](const HttpRequest& request) -> std::optional<HttpResponse> {
    auto connect = connect_request_of(request);
    if (connect) return std::nullopt;
    return refuse(request, 400, "malformed connect request: " + connect.error().describe());
  };
  route.take_over = [endpoint, format](Loop& loop, const HttpRequest& request, auto socket) {
    auto client =
        std::make_unique<StreamClient>(*endpoint, loop, std::move(socket), request, format);
    client->connect(std::move(*connect_request_of(request)));
    endpoint->node.connections.adopt(std::move(client));
  };
  return route;
}

// The emulation endpoint.

constexpr std::string_view kNoSuchNode = "no running node has that id";

Async<EngineResult<cluster::EmulationReceipt>> deliver(Inboxes& inboxes, Loop& loop,
                                                       cluster::Emulation emulation) {
  auto delivering =
      inboxes.deliver(loop, std::move(emulation.session), std::move(emulation.commands));
  const Receipt receipt = co_await delivering;
  if (receipt == Receipt::no_session)
    log::debug("emulation request for a session that is not open");
  co_return cluster::EmulationReceipt{static_cast<std::uint32_t>(receipt)};
}

HttpResponse response_for(const cluster::EmulationReceipt& answer) {
  return {.status = answer.receipt == static_cast<std::uint32_t>(Receipt::overrun) ? 429 : 204};
}

Async<HttpResponse> emulate(const TransportContext& node, Inboxes& inboxes, Loop& loop,
                            const HttpRequest& request) {
  const proto::Format format = is_protobuf(request) ? proto::Format::protobuf : proto::Format::json;
  proto::EmulationRequest emulation;
  if (const auto malformed = proto::decode(format, request.body, emulation)) {
    co_return refuse(request, 400, "malformed emulation request: " + malformed->describe());
  }
  const bool is_here = emulation.node == node.sessions.node_id;
  if (!is_here && (emulation.node.empty() || node.peers.alone())) {
    co_return refuse(request, 404, kNoSuchNode);
  }

  std::optional<std::string> commands = std::move(emulation.data);
  if (format == proto::Format::json) commands = proto::parse_json_string(*commands);
  if (!commands) co_return refuse(request, 204, "data is not a string that holds commands");
  cluster::Emulation input{std::move(emulation.session), std::move(*commands)};

  if (is_here) {
    auto delivering = deliver(inboxes, loop, std::move(input));
    const auto receipt = co_await delivering;
    co_return response_for(*receipt);
  }
  auto asking = node.peers.ask(loop, std::move(input), emulation.node);
  const auto receipts = co_await asking;
  if (!receipts) {
    static log::Throttled failed{"emulation request not passed on"};
    failed.error({{"node", emulation.node}, {"error", receipts.error().message}});
    co_return HttpResponse{.status = 500};
  }
  co_return receipts->empty() ? refuse(request, 404, kNoSuchNode) : response_for(receipts->front());
}

Route emulation_route(const TransportContext& node, const std::shared_ptr<Inboxes>& inboxes) {
  const config::Emulation& options = node.sessions.config.emulation;
  return {.screen = std::bind_front(check_method, kPostWithPreflight),
          .decorate = std::bind_front(&Gate::add_cors, &node.gate),
          .max_body_bytes = static_cast<std::size_t>(options.max_request_body_size),
          .respond = [node, inboxes](Loop& loop, const HttpRequest& request) {
            return emulate(node, *inboxes, loop, request);
          }};
}

// The init endpoint.

Async<HttpResponse> greet(const Gate& gate, Loop& /*loop*/, const HttpRequest& request) {
  HttpResponse response{.content_type = "application/json; charset=utf-8", .body = "{}"};
  gate.add_cors(request, response);
  co_return response;
}

// Unlike on the streams, another method is refused before it gets to the gate.
Route init_route(Gate& gate) {
  const auto screen = [&gate](const HttpRequest& request) {
    return request.method == kGet ? gate.check_limits() : check_method(kGet, request);
  };
  return {.screen = screen, .respond = std::bind_front(greet, std::cref(gate))};
}

}  // namespace

void add_stream_routes(Router& router, const TransportContext& node) {
  const config::Config& config = node.sessions.config;
  const auto inboxes = std::make_shared<Inboxes>();
  node.peers.answer<cluster::Emulation>(
      [inboxes, &home = node.peers.home()](cluster::Emulation emulation) {
        return deliver(*inboxes, home, std::move(emulation));
      });

  const auto add = [&](const config::HttpStream& two_way, const config::HttpStream& one_way,
                       StreamFormat format) {
    if (two_way.enabled) {
      router.add(two_way.handler_prefix,
                 two_way_route(make_endpoint(node, two_way, inboxes), format));
    }
    if (one_way.enabled) {
      router.add(one_way.handler_prefix,
                 one_way_route(make_endpoint(node, one_way, nullptr), format));
    }
  };
  add(config.sse, config.uni_sse, StreamFormat::events);
  add(config.http_stream, config.uni_http_stream, StreamFormat::lines);

  if (config.sse.enabled || config.http_stream.enabled) {
    router.add(config.emulation.handler_prefix, emulation_route(node, inboxes));
  }
  if (config.init.enabled) router.add(config.init.handler_prefix, init_route(node.gate));
}

}  // namespace gyre
