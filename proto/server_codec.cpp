#include "proto/codec.hpp"
#include "proto/framing.hpp"

namespace gyre::proto {

std::size_t decode_framed(Format format, std::string_view input, Command& command,
                          Malformed& error) {
  schema::CommandDraft<> draft;
  const std::size_t size = decode_framed(format, input, draft, error);

  int requests = 0;
  const auto consider = [&]<class Request>(std::optional<Request>& request) {
    if (request && ++requests == 1) command.request.emplace<Request>(std::move(*request));
  };
  command.id = draft.id;
  command.has_send = std::get<std::optional<SendRequest>>(draft.requests).has_value();
  std::apply([&](auto&... request) { (consider(request), ...); }, draft.requests);
  command.only_ping = requests == 1 && std::holds_alternative<PingRequest>(command.request);
  return size;
}

template class MessageReader<Command>;

std::optional<Malformed> decode(Format format, std::string_view input, ConnectRequest& request) {
  return decode_bare(format, input, request);
}

std::optional<Malformed> decode(Format format, std::string_view input, EmulationRequest& request) {
  return decode_bare(format, input, request);
}

bool encode(Format format, const Reply& reply, std::string& out) {
  return encode_framed(format, reply, out);
}

bool encode(Format format, const Push& push, std::string& out) {
  return encode_framed(format, push, out);
}

}  // namespace gyre::proto
