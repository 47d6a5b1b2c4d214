#include "server/consumers/decoder.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "config/schema/text.hpp"
#include "server/api/publishing.hpp"
#include "server/api/request_reader.hpp"
#include "server/runtime/memory_shares.hpp"
#include "util/strings.hpp"

namespace gyre::consumers {
namespace {

/// The methods that change something. A consumer has nobody to give an answer to.
constexpr std::array<std::string_view, 5> kCommands{"subscribe", "unsubscribe", "disconnect",
                                                    "history_remove", "refresh"};

api::Call call_of(api::Call call, const Publish& publish) {
  call.method = publish.method();
  return call;
}

Defect refused(const api::Call& call, const api::ApiError& error) {
  return {describe(api::count_error(call.method, error, call.protocol))};
}

Defect malformed(const api::Call& call, std::string_view part, const proto::JsonReader& json) {
  return refused(call,
                 call.refuse(api::kBadRequest, std::string{part} + ": " + json.error().describe()));
}

Async<Request> decode_publish(api::Call origin, bool is_broadcast, std::string_view text) {
  Publish publish{.is_broadcast = is_broadcast};
  const api::Call call = call_of(origin, publish);
  api::RequestReader reader{call, text};
  if (reader.needs_scan()) co_await reader.scan();
  api::PublishRequest one;
  api::BroadcastRequest many;
  Async<> reading = is_broadcast ? reader.read(many) : reader.read(one);
  co_await reading;
  if (!reader.json().finish()) co_return malformed(call, "payload", reader.json());
  if (const auto error = reader.check_field_sizes()) co_return refused(call, *error);

  api::PublishContent& content = is_broadcast ? many.content : one.content;
  auto publication = api::take_publication(call, content);
  if (!publication) co_return refused(call, publication.error());
  publish.publication = std::move(*publication);
  publish.params = std::move(content.params);
  if (!is_broadcast) {
    publish.channels.push_back(std::move(one.channel));
    co_return publish;
  }

  if (const auto error = api::check_channel_count(call, many.channels.count)) {
    co_return refused(call, *error);
  }
  proto::JsonReader channels{many.channels.json};
  channels.enter_array();
  while (publish.channels.size() < many.channels.count) {
    publish.channels.push_back(api::next_channel(channels));
    if (publish.channels.size() % 1024 == 0) co_await MaybeYield{call.loop, Work::api};
  }
  co_return publish;
}

Async<Request> ready(Request request) { co_return request; }

Async<Request> decode_call(const api::Call& call, std::string_view method, std::string_view text) {
  if (method == "publish" || method == "broadcast") {
    return decode_publish(call, method == "broadcast", text);
  }
  if (std::ranges::find(kCommands, method) != kCommands.end()) {
    return ready(Command{api::find_method(method), std::string{text}});
  }
  return ready(Defect{method.empty() ? "it names no method"
                                     : "a consumer cannot run the method " + quote(method)});
}

Async<Request> decode_envelope(api::Call call, std::string_view text) {
  api::RequestReader reader{call, text};
  if (reader.needs_scan()) co_await reader.scan();
  proto::JsonReader& json = reader.json();
  std::string method;
  std::string_view payload;
  json.enter_object();
  while (json.next_key()) {
    if (json.key_is("method")) {
      if (!json.skip_null() && !reader.skip_if_too_long()) json.read(method);
    } else if (json.key_is("payload")) {
      payload = reader.skip();
    } else {
      reader.skip();
    }
    if (reader.should_pause()) co_await MaybeYield{call.loop, Work::api};
  }
  if (!json.finish()) co_return malformed(call, "envelope", json);

  // Change-data-capture connectors send the request as a string.
  const std::optional<std::string> unquoted =
      payload.starts_with('"') ? proto::parse_json_string(payload) : std::nullopt;
  if (unquoted) payload = *unquoted;
  auto decoding = decode_call(call, method, payload);
  co_return co_await decoding;
}

/// Empty if there is no such header.
std::string_view header_of(const Message& message, std::string_view name) {
  const auto found = std::ranges::find(message.headers, name, &Headers::value_type::first);
  if (name.empty() || found == message.headers.end()) return {};
  return found->second;
}

proto::StringMap tags_of(const Message& message, std::string_view prefix) {
  proto::StringMap tags;
  for (const auto& [name, value] : message.headers) {
    if (prefix.empty() || value.empty() || !name.starts_with(prefix)) continue;
    tags[name.substr(prefix.size())] = value;
  }
  return tags;
}

Request decode_publication_data(const api::Call& origin, const Message& message,
                                const config::PublicationDataMode& mode) {
  std::string_view channels = header_of(message, mode.channels);
  if (channels.empty()) return Defect{"it has no " + quote(mode.channels)};
  const std::size_t count = static_cast<std::size_t>(std::ranges::count(channels, ',')) + 1;
  Publish publish{.is_broadcast = count > 1};
  const api::Call call = call_of(origin, publish);
  if (const auto error = api::check_channel_count(call, count)) return refused(call, *error);
  while (publish.channels.size() < count) publish.channels.emplace_back(take_until(",", channels));

  if (const std::string_view text = header_of(message, mode.delta); !text.empty()) {
    const std::optional<bool> delta = config::parse_bool(text);
    if (!delta) return Defect{"its " + quote(mode.delta) + " is neither true nor false"};
    publish.params.delta = *delta;
  }
  if (const std::string_view text = header_of(message, mode.version); !text.empty()) {
    const auto version = parse_integer<std::uint64_t>(text);
    if (!version) return Defect{"its " + quote(mode.version) + " is not an unsigned 64-bit number"};
    publish.publication.version = *version;
  }
  publish.params.idempotency_key = header_of(message, mode.idempotency_key);
  publish.params.version_epoch = header_of(message, mode.version_epoch);
  publish.publication.tags = tags_of(message, mode.tags_prefix);
  publish.publication.data = message.body;
  return publish;
}

}  // namespace

Async<Request> decode(api::Call call, const Message& message,
                      const config::PublicationDataMode* mode) {
  if (!message.defect.empty()) return ready(Defect{message.defect});
  if (message.body.size() > max_body_bytes(call.node)) {
    return ready(Defect{"it is larger than http_api.max_request_body_size"});
  }
  if (mode != nullptr) return ready(decode_publication_data(call, message, *mode));
  if (message.method.empty()) return decode_envelope(call, message.body);
  return decode_call(call, message.method, message.body);
}

std::size_t max_body_bytes(const ApiContext& node) {
  return memory_shares::kApiBody.unless_set(node.settings.current().http_api.max_request_body_size);
}

std::string describe(const api::ApiError& error) {
  std::string text =
      "error " + std::to_string(error.code) + " (" + std::string{error.message} + ')';
  if (error.traced_reason) text += ": " + *error.traced_reason;
  return text;
}

}  // namespace gyre::consumers
