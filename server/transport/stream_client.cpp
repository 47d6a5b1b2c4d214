#include "server/transport/stream_client.hpp"

#include <utility>

namespace gyre {
namespace {

TransportTraits traits_of(const StreamEndpoint& endpoint, StreamFormat format) {
  if (!endpoint.is_two_way()) return {.dialect = Dialect::one_way, .disconnect_push = true};
  return {.dialect = format == StreamFormat::protobuf ? Dialect::protobuf : Dialect::json,
          .disconnect_push = true,
          .emulated = true};
}

HttpResponse response_for(const config::CodeTransforms<config::ToHttpResponse>& section,
                          std::uint32_t failure, std::string_view text) {
  for (const auto& [code, to] : section.transforms) {
    if (code != failure) continue;
    return HttpResponse::text(static_cast<int>(to.status_code),
                              to.body.empty() ? std::string{text} : to.body);
  }
  return HttpResponse::text(500, "Internal Server Error");
}

}  // namespace

StreamClient::StreamClient(const StreamEndpoint& endpoint, Loop& loop,
                           std::unique_ptr<Socket> socket, const HttpRequest& request,
                           StreamFormat format)
    : ResponseStream{endpoint.node.connections, loop,   std::move(socket),
                     endpoint.writer,           format, !request.http_1_0},
      endpoint_{endpoint},
      session_{endpoint.node.sessions,
               loop,
               writer(),
               *this,
               traits_of(endpoint, format),
               endpoint.node.admission.request_identity_of(request)} {
  HttpResponse head;
  ClientAdmission::add_cors(request, head);
  if (endpoint.options.connect_code_to_http_response.enabled) {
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
  if (held_head_) refuse_by_status(error.code, error.message);
}

void StreamClient::close(const proto::Disconnect& why, Writer::Pending pending) {
  held_head_ ? refuse_by_status(why.code, why.reason) : finish(pending);
}

void StreamClient::refuse_by_status(std::uint32_t code, std::string_view text) {
  HttpResponse response = response_for(endpoint_.options.connect_code_to_http_response, code, text);
  if (response.body.empty()) response.content_type = {};
  response.headers = std::move(std::exchange(held_head_, nullptr)->headers);
  refuse(response);
}

void StreamClient::on_peer_gone() {
  session_.client().close(proto::disconnects::connection_closed, "it hung up");
}

}  // namespace gyre
