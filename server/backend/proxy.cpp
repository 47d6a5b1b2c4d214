#include "server/backend/proxy.hpp"

#include <strings.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "proto/codes.hpp"
#include "proto/json_writer.hpp"
#include "server/auth/reason.hpp"
#include "server/metrics/series.hpp"
#include "util/base64.hpp"

namespace gyre {
namespace {

using Headers = HttpClient::Headers;
using metrics::Event;

// Room for the largest payload in base64, and for the answer's other fields.
std::size_t max_answer_bytes(std::size_t max_data_bytes) {
  return 2 * max_data_bytes + (std::size_t{1} << 20);
}

bool same_name(const std::string& one, const std::string& other) {
  return one.size() == other.size() && strncasecmp(one.data(), other.data(), one.size()) == 0;
}

// For each of `names` that `source` has, its values take the place of those in `headers`.
void overlay(Headers& headers, const Headers& source, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto named = [&](const auto& header) { return same_name(header.first, name); };
    if (std::ranges::none_of(source, named)) continue;
    std::erase_if(headers, named);
    std::ranges::copy_if(source, std::back_inserter(headers), named);
  }
}

Headers headers_for(const config::Proxy& proxy, const ClientHeaders& client) {
  Headers headers = proxy.http.static_headers;
  overlay(headers, client.emulated, proxy.emulated_headers);
  overlay(headers, client.real, proxy.http_headers);
  overlay(headers, {{"Content-Type", "application/json"}}, {"Content-Type"});
  return headers;
}

// Without the user, password and parameters, which may be secrets.
std::string redact_location(std::string_view location) {
  location = location.substr(0, location.find_first_of("?#;"));
  return std::string{location.substr(location.rfind('@') + 1)};
}

std::size_t bytes_of(const HttpClient::Request& request) {
  std::size_t bytes = request.body.size();
  for (const auto& [name, value] : request.headers) bytes += name.size() + value.size();
  return bytes;
}

// The queue in which a call goes on after a wait. Permits, timeouts and answers come in crowds.
Work work_of(Event event) {
  return event == Event::publish || event == Event::rpc ? Work::query : Work::connect;
}

Rebuff judge_error(HttpClient::Error error) {
  // Asking again would bring the same answer, so the client's error is not a temporary one.
  if (error.too_large) {
    return unusable(error.message + "; see channel.max_publication_size", proto::errors::too_large);
  }
  // A client chooses some of the headers, and must not be able to feign an outage with them.
  if (error.invalid_request) return unusable(std::move(error.message));
  return no_answer(std::move(error.message));
}

}  // namespace

// Writes one request. Empty fields are left out.
class Proxy::Question {
 public:
  Question(const Proxy& proxy, const Caller& caller) : proxy_{proxy}, caller_{caller} {
    json_.begin_object();
    text("client", caller.client).text("transport", caller.transport);
    text("protocol", caller.format == proto::Format::json ? "json" : "protobuf");
    text("encoding", proxy.config_.binary_encoding ? "binary" : "json");
  }

  Question& text(std::string_view name, std::string_view value) {
    if (!value.empty()) json_.key(name).string(value);
    return *this;
  }

  Question& identity() {
    json_.key("user").string(caller_.user);
    return proxy_.config_.include_connection_meta ? raw("meta", caller_.meta) : *this;
  }

  Question& data(std::string_view bytes) {
    if (proxy_.config_.binary_encoding) return text("b64data", base64_encode(bytes));
    return raw("data", bytes);
  }

  Question& channels(const std::map<std::string, proto::SubscribeRequest>& subs) {
    if (subs.empty()) return *this;
    json_.key("channels").begin_array();
    for (const auto& [channel, request] : subs) json_.string(channel);
    json_.end_array();
    return *this;
  }

  Call finish() {
    Call call{caller_.loop, caller_.has_left, caller_.max_data_bytes};
    if (!is_json_) return call;
    json_.end_object();
    call.request = {.method = "POST",
                    .url = proxy_.config_.endpoint,
                    .headers = headers_for(proxy_.config_, caller_.headers),
                    .body = std::move(body_),
                    .timeout = proxy_.config_.timeout,
                    .max_body_size = max_answer_bytes(caller_.max_data_bytes),
                    .skip_error_body = true,
                    .tls = proxy_.tls_};
    return call;
  }

 private:
  Question& raw(std::string_view name, std::string_view json) {
    if (!json.empty() && !json_.key(name).compact(json)) is_json_ = false;
    return *this;
  }

  const Proxy& proxy_;
  const Caller& caller_;
  std::string body_;
  proto::JsonWriter json_{body_};
  bool is_json_ = true;
};

Proxy::Proxy(std::string key, std::string name, const config::Proxy& config,
             const HttpClients& clients)
    : key_{std::move(key)},
      name_{std::move(name)},
      config_{config},
      clients_{clients},
      tls_{config.http.tls.enabled ? *make_client_tls_context(config.http.tls) : nullptr},
      permits_{static_cast<std::size_t>(config.max_concurrent_calls),
               static_cast<std::size_t>(config.max_waiting_calls)} {}

void Proxy::show_metrics(Event event) const {
  metrics::proxy_time.show(event, name_);
  metrics::proxy_errors.show(event, name_);
  metrics::proxy_calls.show(event, name_);
  metrics::proxy_waiting.show(event, name_);
  metrics::proxy_wait_time.show(event, name_);
  metrics::proxy_turned_away.show(event, name_, "line_full");
  metrics::proxy_turned_away.show(event, name_, "timed_out");
}

template <class Result>
Async<Decision<Result>> Proxy::ask(Event event, Call call) {
  const std::size_t max_info_bytes = call.max_data_bytes;
  auto calling = make(event, std::move(call));
  auto body = co_await calling;
  Decision<Result> decision =
      body ? read_decision<Result>(*body, max_info_bytes) : std::move(body.error());
  if (decision) co_return decision;

  // A body that says no is an answer. A status is a failure, even if a transform gives it a
  // meaning.
  if (!body || decision.error().kind != Rebuff::Kind::refused) {
    metrics::proxy_errors.at(event, name_).add();
  }
  decision.error().reason.insert(0, key_ + ": ");
  co_return decision;
}

Async<Expected<Permit, Rebuff>> Proxy::wait_for_turn(Event event, const Call& call) {
  auto acquiring = permits_.acquire(call.loop, config_.timeout, bytes_of(*call.request));
  const bool waits = acquiring.running();
  std::optional<metrics::Gauge::Hold> in_line;
  if (waits) in_line.emplace(metrics::proxy_waiting.at(event, name_));
  const metrics::Stopwatch since_arrival;
  auto permit = co_await acquiring;
  if (waits) since_arrival.record(metrics::proxy_wait_time, event, name_);
  in_line.reset();
  if (waits) co_await TurnFor{call.loop, work_of(event)};

  if (!permit) {
    const bool is_full = permit.error() == Permits::Denial::line_full;
    metrics::proxy_turned_away.at(event, name_, is_full ? "line_full" : "timed_out").add();
    co_return no_answer(
        is_full ? "not called: max_waiting_calls are waiting already, or as many as memory allows"
                : "not called: max_concurrent_calls were busy for all its timeout");
  }
  if (waits && call.caller_has_left()) co_return no_answer("not called: the client has left");
  co_return std::move(*permit);
}

// The wait and the call each have the whole timeout. With one between them, a long line would let
// through only calls that have no time left, and the backend would work for nobody.
Async<Expected<std::string, Rebuff>> Proxy::make(Event event, Call call) {
  if (!call.request) {
    co_return unusable("the meta is not JSON, or the payload is not and binary_encoding is off");
  }
  auto waiting = wait_for_turn(event, call);
  auto permit = co_await waiting;
  if (!permit) co_return std::move(permit.error());

  // Like the permit, the metrics follow the call and not its caller.
  metrics::proxy_calls.at(event, name_).add(1);
  Answer<HttpClient::Result> answer{call.loop};
  clients_[call.loop.index()]->send(
      std::move(*call.request),
      [this, event, since_start = metrics::Stopwatch{}, held = std::move(*permit),
       done = answer.completion()](HttpClient::Result result) mutable {
        since_start.record(metrics::proxy_time, event, name_);
        metrics::proxy_calls.at(event, name_).add(-1);
        held.reset();
        done(std::move(result));
      });
  HttpClient::Result response = co_await answer;
  co_await TurnFor{call.loop, work_of(event)};
  if (!response) co_return judge_error(std::move(response.error()));
  if (response->status != 200) co_return judge_status(*response);
  co_return std::move(response->body);
}

Rebuff Proxy::judge_status(const HttpClient::Response& response) const {
  const int status = response.status;
  std::string reason = "it answered with status " + std::to_string(status);
  for (const auto& [code, error, disconnect] : config_.http.status_to_code_transforms) {
    if (code != status) continue;
    if (error.code != 0) {
      return {Rebuff::Kind::refused,
              proto::Error{static_cast<std::uint32_t>(error.code), error.message, error.temporary},
              std::move(reason)};
    }
    return {Rebuff::Kind::refused,
            proto::Disconnect{static_cast<std::uint32_t>(disconnect.code), disconnect.reason},
            std::move(reason)};
  }

  if (status / 100 == 3) {
    reason += " and the location " + quote(redact_location(response.header("Location"))) +
              ": only 307 and 308 are followed, since they keep the POST";
  }
  const bool is_outage = status >= 500 || status == 408 || status == 429;
  return is_outage ? no_answer(std::move(reason)) : unusable(std::move(reason));
}

Async<Decision<ConnectAnswer>> Proxy::connect(const Caller& caller,
                                              const proto::ConnectRequest& request) {
  Question question{*this, caller};
  question.text("name", request.name).text("version", request.version);
  question.data(request.data).channels(request.subs);
  return ask<ConnectAnswer>(Event::connect, question.finish());
}

Async<Decision<RefreshAnswer>> Proxy::refresh(const Caller& caller) {
  return ask<RefreshAnswer>(Event::refresh, Question{*this, caller}.identity().finish());
}

Async<Decision<SubscriptionGrant>> Proxy::subscribe(const Caller& caller, std::string_view channel,
                                                    std::string_view data) {
  return ask<SubscriptionGrant>(
      Event::subscribe,
      Question{*this, caller}.identity().text("channel", channel).data(data).finish());
}

Async<Decision<RefreshAnswer>> Proxy::sub_refresh(const Caller& caller, std::string_view channel) {
  return ask<RefreshAnswer>(Event::sub_refresh,
                            Question{*this, caller}.identity().text("channel", channel).finish());
}

Async<Decision<PublishAnswer>> Proxy::publish(const Caller& caller, std::string_view channel,
                                              std::string_view data) {
  return ask<PublishAnswer>(
      Event::publish,
      Question{*this, caller}.identity().text("channel", channel).data(data).finish());
}

Async<Decision<proto::RPCResult>> Proxy::rpc(const Caller& caller,
                                             const proto::RPCRequest& request) {
  Question question{*this, caller};
  question.identity().text("method", request.method).data(request.data);
  return ask<proto::RPCResult>(Event::rpc, question.finish());
}

}  // namespace gyre
