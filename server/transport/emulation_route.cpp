#include <utility>

#include "proto/codec.hpp"
#include "proto/json_reader.hpp"
#include "server/cluster/peers.hpp"
#include "server/http/error_responses.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/transport/emulation.hpp"
#include "server/transport/http_checks.hpp"
#include "server/transport/routes.hpp"

namespace gyre {
namespace {

constexpr std::string_view kNoSuchNode = "no running node has that id";

Async<EngineResult<cluster::EmulationReceipt>> deliver(EmulationInboxes& inboxes, Loop& loop,
                                                       cluster::Emulation emulation) {
  auto delivering =
      inboxes.deliver(loop, std::move(emulation.session), std::move(emulation.commands));
  const EmulationStatus receipt = co_await delivering;
  if (receipt == EmulationStatus::no_session)
    log::debug("emulation request for a session that is not open");
  co_return cluster::EmulationReceipt{static_cast<std::uint32_t>(receipt)};
}

HttpResponse response_for(const HttpRequest& request, const cluster::EmulationReceipt& answer) {
  if (answer.receipt != static_cast<std::uint32_t>(EmulationStatus::overloaded))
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
  const bool is_here = emulation.node == node.sessions.node_id;
  if (!is_here && (emulation.node.empty() || node.peers.alone())) {
    co_return refuse_request(request, {.status = 404}, kNoSuchNode);
  }

  std::optional<std::string> commands = std::move(emulation.data);
  if (format == proto::Format::json) commands = proto::parse_json_string(*commands);
  if (!commands)
    co_return refuse_request(request, {.status = 400}, "data is not a string that holds commands");
  cluster::Emulation input{std::move(emulation.session), std::move(*commands)};

  if (is_here) {
    auto delivering = deliver(inboxes, loop, std::move(input));
    const auto receipt = co_await delivering;
    co_return response_for(request, *receipt);
  }
  auto asking = node.peers.ask(loop, std::move(input), emulation.node);
  const auto receipts = co_await asking;
  if (!receipts) {
    static log::Throttled failed{"emulation request not passed on"};
    failed.error({{"node", emulation.node}, {"error", receipts.error().message}});
    co_return HttpResponse{.status = 500};
  }
  co_return receipts->empty() ? refuse_request(request, {.status = 404}, kNoSuchNode)
                              : response_for(request, receipts->front());
}

Route emulation_route(const TransportContext& node,
                      const std::shared_ptr<EmulationInboxes>& inboxes) {
  const config::Emulation& options = node.config.emulation;
  const auto screen = [&admission = node.admission](const HttpRequest& request) {
    if (auto refusal = admission.check_sender(request, EndpointKind::auxiliary)) return refusal;
    return check_method(allow::kPostWithPreflight, request);
  };
  return {.check_head = screen,
          .add_headers = ClientAdmission::add_cors,
          .max_body_bytes = static_cast<std::size_t>(options.max_request_body_size),
          .max_body_option = "emulation.max_request_body_size",
          .respond = [node, inboxes](Loop& loop, const HttpRequest& request) {
            return emulate(node, *inboxes, loop, request);
          }};
}

}  // namespace

void add_emulation_route(Router& router, const TransportContext& node,
                         const std::shared_ptr<EmulationInboxes>& inboxes) {
  node.peers.answer<cluster::Emulation>(
      [inboxes, &home = node.peers.home()](cluster::Emulation emulation) {
        return deliver(*inboxes, home, std::move(emulation));
      });
  const config::Transports& config = node.config;
  if (config.sse.enabled || config.http_stream.enabled) {
    router.add(config.emulation.handler_prefix, emulation_route(node, inboxes));
  }
}

}  // namespace gyre
