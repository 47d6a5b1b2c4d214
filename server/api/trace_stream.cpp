#include "server/api/trace_stream.hpp"

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "server/api/responses.hpp"
#include "server/cluster/trace_reader.hpp"
#include "server/runtime/log.hpp"
#include "server/trace/trace_json.hpp"

namespace gyre::api {
namespace {

using cluster::TraceReader;

// The names are sent to every node several times a second.
constexpr std::size_t kMaxTracedNameBytes = 1024;

ApiResult<std::unique_ptr<TraceReader>> open_reader(const Call& call, const TraceTarget& target) {
  if (target.user.empty() && target.channel.empty()) {
    return call.bad_request("user or channel is required");
  }
  if (target.user.size() > kMaxTracedNameBytes || target.channel.size() > kMaxTracedNameBytes) {
    return call.bad_request("user or channel is longer than 1,024 bytes");
  }
  if (!target.channel.empty()) {
    const auto options = call.options_of_subscription(target.channel);
    if (!options) return options.error();
  }
  auto reader = TraceReader::open(call.node.traces, call.loop, target);
  if (reader) return reader;
  const std::string reason = "too many traces are open on this node";
  return call.refuse(kTooManyRequests.because(reason), reason);
}

class TraceStream final : public MonitorStream {
 public:
  TraceStream(MonitorRequest& request, ApiResult<std::unique_ptr<TraceReader>> reader)
      : MonitorStream{request} {
    if (reader) {
      open();
      copying_ = copy_lines(std::move(*reader));
    } else {
      HttpResponse response = result_response(reader.error());
      response.status = reader.error().http_status;
      refuse(response);
    }
  }

 private:
  // Nothing is collected while the reader is behind. The nodes then count what they drop.
  Async<> copy_lines(std::unique_ptr<TraceReader> opened) {
    const auto reader = std::move(opened);  // Unlike a parameter, it is destroyed at the return.
    while (is_open()) {
      const std::vector<std::string> lines = co_await reader->next();
      for (const std::string& line : lines) {
        while (is_open() && writer().blocked()) co_await sleep_for(home(), TraceReader::kInterval);
        co_await MaybeYield{home(), Work::api};
        if (is_open()) send_line(line);
      }
    }
    co_return Done{};
  }

  void on_stop(std::string_view reason) override {
    send_line(trace_line({.kind = "end", .reason = reason}, home().clock().unix_millis()));
  }

  Async<> copying_;
};

}  // namespace

ApiResult<TraceTarget> read_trace_target(const Call& call, std::string_view body) {
  TraceTarget target;
  proto::JsonReader json{body};
  json.enter_object();
  while (json.next_key()) {
    if (json.skip_null()) continue;
    if (json.key_is("user")) {
      json.read(target.user);
    } else if (json.key_is("channel")) {
      json.read(target.channel);
    } else {
      json.skip();
    }
  }
  if (!json.finish()) return call.bad_request(json.error().describe());
  return target;
}

void stream_trace(const Call& call, const ApiResult<TraceTarget>& target, MonitorRequest request) {
  auto reader = target ? open_reader(call, *target) : target.error();
  if (reader) {
    log::info("trace opened", {{"user", abridged(target->user)},
                               {"channel", abridged(target->channel)},
                               {"address", request.http.peer_address()}});
  }
  request.connections.adopt(std::make_unique<TraceStream>(request, std::move(reader)));
}

}  // namespace gyre::api
