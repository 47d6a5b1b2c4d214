#include "server/transport/stream_client.hpp"

#include <utility>

namespace gyre {

StreamClient::StreamClient(const StreamEndpoint& endpoint, Loop& loop,
                           std::unique_ptr<Socket> socket, const HttpRequest& request,
                           Encoding encoding)
    : ResponseStream{endpoint.node.connections, loop,
                     std::move(socket),         endpoint.writer,
                     encoding.format,           !request.http_1_0,
                     encoding.framing},
      endpoint_{endpoint},
      session_{
          endpoint.node.sessions,
          loop,
          writer(),
          *this,
          {.dialect = encoding.dialect, .disconnect_push = true, .emulated = endpoint.is_two_way()},
          endpoint.node.admission.request_identity_of(request)} {
  HttpResponse head;
  ClientAdmission::add_cors(request, head);
  if (endpoint.options.connect_code_to_http_response.enabled ||
      encoding.dialect == Dialect::plain_events) {
    held_head_ = std::make_unique<HttpResponse>(std::move(head));
  } else {
    begin(std::move(head));
  }
}

void StreamClient::on_connected() {
  if (const auto head = std::move(held_head_)) begin(std::move(*head));
  if (!endpoint_.is_two_way()) return;
  inbox_.emplace(*endpoint_.inboxes, session_, connections().budget().unfinished_input(loop()));
}

void StreamClient::resume_input() {
  if (inbox_) inbox_->resume();
}

void StreamClient::on_connect_error(const proto::Error& error) {
  if (held_head_) refuse_by_status({error});
}

void StreamClient::close(const proto::Disconnect& why, Writer::Pending pending) {
  held_head_ ? refuse_by_status({why}) : finish(pending);
}

void StreamClient::refuse_by_status(const CommandError& error) {
  HttpResponse response = response_for(error);
  if (response.body.empty()) response.content_type = {};
  const std::unique_ptr<HttpResponse> head = std::move(held_head_);
  response.headers.insert(response.headers.end(), head->headers.begin(), head->headers.end());
  refuse(response);
}

HttpResponse StreamClient::response_for(const CommandError& error) const {
  return configured_response(error).value_or(HttpResponse::text(500, "Internal Server Error"));
}

std::optional<HttpResponse> StreamClient::configured_response(const CommandError& error) const {
  const auto& section = endpoint_.options.connect_code_to_http_response;
  for (const auto& [code, to] : section.transforms) {
    if (!section.enabled || code != error.code()) continue;
    return HttpResponse::text(static_cast<int>(to.status_code),
                              to.body.empty() ? error.text() : to.body);
  }
  return std::nullopt;
}

void StreamClient::on_peer_gone() {
  session_.client().close(proto::disconnects::connection_closed, "it hung up");
}

}  // namespace gyre
