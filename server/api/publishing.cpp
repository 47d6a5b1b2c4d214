#include <string>
#include <utility>

#include "proto/json_writer.hpp"
#include "server/api/call.hpp"
#include "server/api/sequence.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/hub/channels.hpp"

namespace gyre::api {
namespace {

Outcome result_of(const proto::StreamPosition& position) {
  std::string out;
  proto::JsonWriter json{out};
  json.begin_object();
  if (position.offset != 0) json.key("offset").number(position.offset);
  if (!position.epoch.empty()) json.key("epoch").string(position.epoch);
  json.end_object();
  return out;
}

}  // namespace

Async<Outcome> handle(Call call, PublishRequest request) {
  Content& content = request.content;
  auto data = call.bytes_of(content.data);
  if (!data) co_return data.error();
  const auto options = call.options_of(request.channel);
  if (!options) co_return options.error();
  if (const auto refusal = call.node.rules.check_data(**options, *data)) {
    co_return call.refuse(kBadRequest, refusal->reason, request.channel);
  }

  auto publishing = call.node.channels.publish(
      call.loop, {request.channel, **options},
      {.data = std::move(*data), .tags = std::move(content.tags), .version = content.version},
      std::move(content.wishes));
  const auto position = co_await publishing;
  if (!position) co_return call.fail(position.error(), request.channel);
  co_return result_of(*position);
}

Async<Outcome> handle(Call call, BroadcastRequest request) {
  if (request.channels.empty()) co_return call.refuse(kBadRequest, "channels is required");
  const auto data = call.bytes_of(request.content.data);
  if (!data) co_return data.error();
  request.content.data = {.json = *data};  // Decoded once, for all the channels.

  std::string out = R"({"responses":[)";
  Async<> sequence = run_sequence(
      call.loop, request.channels.size(), kMaxConcurrency,
      [&](std::size_t index) {
        return handle(call, PublishRequest{std::move(request.channels[index]), request.content});
      },
      [&](std::size_t index, const Outcome& outcome) {
        out += index == 0 ? "{" : ",{";
        append_outcome(out, "result", outcome);
        out += '}';
      });
  co_await sequence;
  out += "]}";
  co_return std::move(out);
}

}  // namespace gyre::api
