#include "server/api/batch.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "server/api/methods.hpp"
#include "server/api/run_in_order.hpp"
#include "server/runtime/memory_shares.hpp"
#include "util/strings.hpp"

namespace gyre::api {
namespace {

using proto::JsonReader;

/// A request of a few bytes can ask for a whole history. Once the response is full, the remaining
/// commands do not run and get error 100 (internal). A response that is no longer than its request
/// is always allowed.
bool is_full(const ChunkedText& response, std::string_view request) {
  return response.size() >= memory_shares::kBatchResponse.bytes() ||
         (response.size() > request.size() && response.exceeds_budget());
}

/// A command of a batch, validated but still text. Parsed requests are many times larger, and a
/// batch would hold them all at once.
struct BatchCommand {
  const Method* method = nullptr;  // Null if it names none that is known.
  std::string_view parameters;
  bool is_null = false;
};

std::size_t cost_of(const BatchCommand& command) {
  const std::string_view name = command.method == nullptr ? "" : command.method->name;
  const bool is_publish = name == "publish" || name == "map_publish" || name == "map_remove" ||
                          name == "shared_poll_publish";
  return is_publish ? kCostOfPublish + command.parameters.size() : kMaxCostPerStep;
}

struct BatchRequest {
  std::vector<BatchCommand> commands;
  bool parallel = false;
  bool too_long = false;  // It has too many commands, and was not read to its end.
};

std::size_t max_commands(const ApiContext& node) {
  return static_cast<std::size_t>(node.settings.current().http_api.max_batch_commands);
}

HttpResponse too_long_response(const Call& call) {
  const std::string reason = "more commands than http_api.max_batch_commands, which is " +
                             std::to_string(max_commands(call.node));
  count_error(call.method, call.refuse(kBadRequest, reason));
  return HttpResponse::text(400, reason + '\n');
}

Async<BatchCommand> read_batch_command(Loop& loop, RequestReader& reader, std::string_view body) {
  JsonReader& json = reader.json();
  BatchCommand command{.is_null = json.skip_null()};
  if (command.is_null) co_return command;
  json.enter_object();
  while (json.next_key()) {
    const auto method =
        std::ranges::find_if(methods(), [&](const Method& m) { return json.key_is(m.name); });
    if (method == methods().end()) {
      reader.skip();
    } else if (!json.skip_null()) {
      const std::size_t start = json.offset();
      ChannelList channels;
      auto checking =
          reader.read_object(method->check_member, method->is_broadcast ? &channels : nullptr);
      co_await checking;
      if (command.method == nullptr || &*method <= command.method) {
        command = {&*method, body.substr(start, json.offset() - start)};
      }
    }
    if (reader.should_pause()) co_await MaybeYield{loop, Work::api};
  }
  co_return command;
}

Async<BatchRequest> read_batch(Call call, RequestReader& reader, std::string_view body) {
  const std::size_t limit = max_commands(call.node);
  JsonReader& json = reader.json();
  BatchRequest batch;
  if (json.skip_null()) co_return batch;
  json.enter_object();
  while (json.next_key()) {
    if (reader.should_pause()) co_await MaybeYield{call.loop, Work::api};
    if (json.skip_null()) continue;
    if (json.key_is("commands")) {
      batch.commands.clear();
      json.enter_array();
      while (json.next_element()) {
        batch.too_long = batch.commands.size() == limit;
        if (batch.too_long) co_return batch;
        batch.commands.push_back(co_await read_batch_command(call.loop, reader, body));
        if (reader.should_pause()) co_await MaybeYield{call.loop, Work::api};
      }
    } else if (json.key_is("parallel")) {
      json.read(batch.parallel);
    } else {
      reader.skip();
    }
  }
  co_return batch;
}

Async<JsonResult> refuse_command(Call call, ApiError error, std::string reason) {
  co_return count_error(call.method, call.refuse(error, reason));
}

Async<JsonResult> refuse_as_response_is_full(Call call) {
  return refuse_command(call, kInternal,
                        "the response has reached " +
                            std::to_string(memory_shares::kBatchResponse.bytes() >> 20) +
                            " MiB, or what other responses leave: send fewer commands at once");
}

struct LegacyCommand {
  std::uint32_t id = 0;
  const Method* method = &methods().front();  // Publish, unless it says otherwise.
  std::string_view parameters;
};

// Centrifugo has these methods, so one of them fails only its own command, not the whole request.
constexpr std::array<std::string_view, 14> kUnsupportedMethods{
    "update_user_status",  "get_user_status", "delete_user_status", "device_register",
    "device_update",       "device_remove",   "device_list",        "device_topic_list",
    "device_topic_update", "user_topic_list", "user_topic_update",  "send_push_notification",
    "update_push_status",  "cancel_push"};

/// Returns null for a method that Gyre lacks.
const Method* read_legacy_method(JsonReader& json) {
  if (json.peek() == JsonReader::Type::number) {
    int number = 0;
    json.read(number);
    const auto method = std::ranges::find(methods(), number, &Method::legacy_number);
    return method == methods().end() ? nullptr : &*method;
  }
  std::string name;
  json.read(name);
  name = lower(name);
  const Method* method = find_method(name);
  if (method == nullptr && std::ranges::count(kUnsupportedMethods, name) == 0)
    json.fail("unknown method");
  return method;
}

Async<bool> has_more_values(Loop& loop, RequestReader reader, std::size_t limit) {
  std::size_t count = 0;
  for (; count <= limit && !reader.json().at_end(); ++count) {
    reader.skip();
    if (!reader.json().ok()) break;
    if (reader.should_pause()) co_await MaybeYield{loop, Work::api};
  }
  co_return count > limit;
}

Async<LegacyCommand> read_legacy_command(Loop& loop, RequestReader& reader) {
  JsonReader& json = reader.json();
  LegacyCommand command;
  if (json.skip_null()) co_return command;
  json.enter_object();
  while (json.next_key()) {
    if (json.key_is("params")) {
      command.parameters = reader.skip();
    } else if (json.key_is("method")) {
      if (reader.skip_if_too_long()) json.fail("unknown method");
      command.method = read_legacy_method(json);
    } else if (json.key_is("id")) {
      if (!json.skip_null()) json.read(command.id);
    } else {
      reader.skip();
    }
    if (reader.should_pause()) co_await MaybeYield{loop, Work::api};
  }
  // This route accepts `info` with any parameters, or none.
  if (command.method != nullptr && command.method->name == "info") command.parameters = "{}";
  co_return command;
}

}  // namespace

Async<HttpResponse> respond_to_batch(const ApiContext& node, Loop& loop, std::string_view body) {
  const Call call{node, loop, "batch"};
  RequestReader reader{call, body};
  if (reader.needs_scan()) co_await reader.scan();
  const BatchRequest batch = co_await read_batch(call, reader, body);
  if (batch.too_long) co_return too_long_response(call);
  if (!reader.json().finish()) co_return malformed_response("batch", reader.json());
  if (batch.commands.empty()) co_return HttpResponse::json("{}");

  ChunkedText out{R"({"replies":[)"};
  Async<> sequence = run_in_order(
      loop, batch.commands.size(), batch.parallel ? kMaxConcurrency : 1,
      [&](std::size_t index) { return cost_of(batch.commands[index]); },
      [&](std::size_t index) {
        if (is_full(out, body)) return refuse_as_response_is_full(call);
        const BatchCommand& command = batch.commands[index];
        if (command.is_null) return refuse_command(call, kBadRequest, "a command is null");
        return call_method(call, command.method, command.parameters);
      },
      [&](std::size_t index, JsonResult result) {
        const std::string_view key = result ? batch.commands[index].method->name : "";
        out.tail() += index == 0 ? "{" : ",{";
        append_result(out, key, std::move(result));
        out.tail() += '}';
      });
  co_await sequence;
  out.tail() += "]}";
  co_return json_response(std::move(out));
}

Async<HttpResponse> respond_to_legacy(const ApiContext& node, Loop& loop, std::string_view body) {
  const Call call{node, loop, "legacy"};
  RequestReader reader{call, body};
  if (reader.needs_scan()) co_await reader.scan();
  // A command has at least two bytes, so a short body needs no count.
  if (const std::size_t limit = max_commands(node); body.size() / 2 > limit) {
    auto counting = has_more_values(loop, reader, limit);
    if (const bool is_too_long = co_await counting; is_too_long) co_return too_long_response(call);
  }

  JsonReader& json = reader.json();
  ChunkedText out;
  // An empty body is read as a command, so that it is refused as malformed.
  for (bool first = true; body.empty() || !json.at_end(); first = false) {
    if (!first) co_await MaybeYield{loop, Work::api};
    const LegacyCommand command = co_await read_legacy_command(loop, reader);
    if (!json.ok()) co_return malformed_response("legacy", json);
    auto running = is_full(out, body) ? refuse_as_response_is_full(call)
                                      : call_method(call, command.method, command.parameters);
    JsonResult result = co_await running;

    std::string& tail = out.tail();
    tail += first ? "{" : "\n{";
    if (command.id != 0) tail.append(R"("id":)").append(std::to_string(command.id)).append(",");
    append_result(out, "result", std::move(result));
    tail += '}';
  }
  co_return json_response(std::move(out));
}

}  // namespace gyre::api
