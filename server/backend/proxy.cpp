#include "server/backend/proxy.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <boost/algorithm/string/predicate.hpp>

#include "proto/codes.hpp"
#include "proto/json_writer.hpp"
#include "server/metrics/series.hpp"
#include "util/base64.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

using Headers = HttpClient::Headers;
using metrics::ProxyEvent;

// Room for the largest payload in base64, and for the response's other fields.
std::size_t max_response_bytes(std::size_t max_data_bytes) {
  return 2 * max_data_bytes + (std::size_t{1} << 20);
}

// For each of `names` that `source` has, replaces the values in `headers` with those of `source`.
void overlay(Headers& headers, const Headers& source, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto named = [&](const auto& header) {
      return boost::algorithm::iequals(header.first, name);
    };
    if (std::ranges::none_of(source, named)) continue;
    std::erase_if(headers, named);
    std::ranges::copy_if(source, std::back_inserter(headers), named);
  }
}

Headers request_headers(const config::Proxy& proxy, const ClientHeaders& client) {
  Headers headers = proxy.http.static_headers;
  overlay(headers, client.emulated, proxy.emulated_headers);
  overlay(headers, client.real, proxy.http_headers);
  overlay(headers, {{"Content-Type", "application/json"}}, {"Content-Type"});
  return headers;
}

// Removes the user, the password and the parameters, which may be secrets.
std::string redact_location(std::string_view location) {
  location = location.substr(0, location.find_first_of("?#;"));
  return std::string{location.substr(location.rfind('@') + 1)};
}

std::size_t bytes_of(const HttpClient::Request& request) {
  std::size_t bytes = request.body.size();
  for (const auto& [name, value] : request.headers) bytes += name.size() + value.size();
  return bytes;
}

// The work queue in which a call resumes after a wait. Permits, timeouts and responses can arrive
// by the thousand, so they must share the turn budget.
Work work_queue_for(ProxyEvent event) {
  using enum ProxyEvent;
  const bool admits =
      event == connect || event == refresh || event == subscribe || event == sub_refresh;
  return admits ? Work::connect : Work::query;
}

ProxyError error_for_failure(HttpClient::Error error) {
  // A retry would get the same response, so the client is not given a temporary error.
  if (error.too_large) {
    return ProxyError::unusable(error.message + "; see channel.max_publication_size",
                                proto::errors::too_large);
  }
  // A client chooses some of the headers, and must not be able to fake an outage with them.
  if (error.invalid_request) return ProxyError::unusable(std::move(error.message));
  return ProxyError::outage(std::move(error.message));
}

}  // namespace

// Writes one request. Empty fields are left out.
class Proxy::RequestBuilder {
 public:
  RequestBuilder(const Proxy& proxy, const ProxyCaller& caller) : proxy_{proxy}, caller_{caller} {
    json_.begin_object();
    text("client", caller.client).text("transport", caller.transport);
    text("protocol", caller.format == proto::Format::json ? "json" : "protobuf");
    text("encoding", proxy.config_.binary_encoding ? "binary" : "json");
  }

  RequestBuilder& text(std::string_view name, std::string_view value) {
    if (!value.empty()) json_.key(name).string(value);
    return *this;
  }

  RequestBuilder& identity() {
    json_.key("user").string(caller_.user);
    return proxy_.config_.include_connection_meta ? raw("meta", caller_.meta) : *this;
  }

  RequestBuilder& data(std::string_view bytes) {
    if (proxy_.config_.binary_encoding) return text("b64data", base64_encode(bytes));
    return raw("data", bytes);
  }

  RequestBuilder& channels(const std::map<std::string, proto::SubscribeRequest>& subs) {
    if (subs.empty()) return *this;
    json_.key("channels").begin_array();
    for (const auto& [channel, request] : subs) json_.string(channel);
    json_.end_array();
    return *this;
  }

  PreparedCall finish() {
    PreparedCall call{caller_.loop, caller_.has_left, caller_.max_data_bytes};
    if (!is_json_) return call;
    json_.end_object();
    call.request = proxy_.make_request(std::move(body_), caller_.headers, caller_.max_data_bytes);
    return call;
  }

 private:
  RequestBuilder& raw(std::string_view name, std::string_view json) {
    if (!json.empty() && !json_.key(name).compact(json)) is_json_ = false;
    return *this;
  }

  const Proxy& proxy_;
  const ProxyCaller& caller_;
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

void Proxy::register_metrics(ProxyEvent event) const {
  metrics::proxy_time.show(event, name_);
  metrics::proxy_errors.show(event, name_);
  metrics::proxy_calls.show(event, name_);
  metrics::proxy_waiting.show(event, name_);
  metrics::proxy_wait_time.show(event, name_);
  metrics::proxy_rejections.show(event, name_, "line_full");
  metrics::proxy_rejections.show(event, name_, "timed_out");
}

HttpClient::Request Proxy::make_request(std::string body, const ClientHeaders& headers,
                                        std::size_t max_data_bytes) const {
  return {.method = "POST",
          .url = config_.endpoint,
          .headers = request_headers(config_, headers),
          .body = std::move(body),
          .timeout = config_.timeout,
          .max_body_size = max_response_bytes(max_data_bytes),
          .skip_error_body = true,
          .tls = tls_};
}

template <class Response>
Async<ProxyResult<Response>> Proxy::call_and_parse(ProxyEvent event, PreparedCall call) {
  const std::size_t max_info_bytes = call.max_data_bytes;
  auto calling = send(event, std::move(call));
  Answer answer = co_await calling;
  ProxyResult<Response> result = answer
                                     ? parse_proxy_response<Response>(answer->body, max_info_bytes)
                                     : std::move(answer.error());
  if (result) co_return result;

  // A refusal in the body is a normal response. A status other than 200 counts as an error, even if
  // a transform turns it into a refusal.
  if (!answer || result.error().kind != ProxyError::Kind::refused) {
    metrics::proxy_errors.at(event, name_).add();
  }
  result.error().reason.insert(0, key_ + ": ");
  co_return result;
}

Async<Expected<Permit, ProxyError>> Proxy::acquire_permit(ProxyEvent event,
                                                          const PreparedCall& call) {
  // Declared first, so that a cancelled call is counted until it has left the queue.
  std::optional<metrics::Gauge::ScopedIncrement> queued;
  auto acquiring = permits_.acquire(call.loop, config_.timeout, bytes_of(*call.request));
  const bool waits = acquiring.running();
  if (waits) queued.emplace(metrics::proxy_waiting.at(event, name_));
  const metrics::Stopwatch since_arrival;
  auto permit = co_await acquiring;
  if (waits) since_arrival.record(metrics::proxy_wait_time, event, name_);
  queued.reset();
  if (waits) co_await MaybeYield{call.loop, work_queue_for(event)};

  if (!permit) {
    const bool is_full = permit.error() == Semaphore::Error::queue_full;
    metrics::proxy_rejections.at(event, name_, is_full ? "line_full" : "timed_out").add();
    co_return ProxyError::outage(
        is_full ? "not called: max_waiting_calls are waiting already, or as many as memory allows"
                : "not called: max_concurrent_calls were busy for all its timeout");
  }
  if (waits && call.caller_has_left())
    co_return ProxyError::outage("not called: the client has left");
  co_return std::move(*permit);
}

// The wait for a permit and the call itself each get the whole timeout. If they shared it, a long
// queue would let through only calls that are about to time out, and the backend would do work
// whose result nobody receives.
Async<Proxy::Answer> Proxy::send(ProxyEvent event, PreparedCall call) {
  if (!call.request) {
    co_return ProxyError::unusable(
        "the meta is not JSON, or the payload is not and binary_encoding is off");
  }
  auto waiting = acquire_permit(event, call);
  auto permit = co_await waiting;
  if (!permit) co_return std::move(permit.error());

  // The callback holds the permit and ends the metrics, since the call may outlive this coroutine.
  metrics::proxy_calls.at(event, name_).add(1);
  Future<HttpClient::Result> sending{call.loop};
  clients_[call.loop.index()]->send(
      std::move(*call.request),
      [this, event, since_start = metrics::Stopwatch{}, held = std::move(*permit),
       also_held = std::move(call.callers_permit),
       done = sending.completion()](HttpClient::Result result) mutable {
        since_start.record(metrics::proxy_time, event, name_);
        metrics::proxy_calls.at(event, name_).add(-1);
        held.reset();
        also_held.reset();
        done(std::move(result));
      });
  HttpClient::Result response = co_await sending;
  co_await MaybeYield{call.loop, work_queue_for(event)};
  if (!response) co_return error_for_failure(std::move(response.error()));
  // The caller can make a poll smaller, unlike any other request.
  if (response->status == 413 && event == ProxyEvent::shared_poll_refresh)
    co_return ProxyError::unusable("it answered with status 413", proto::errors::too_large);
  if (response->status != 200) co_return error_for_status(*response);
  co_return std::move(*response);
}

ProxyError Proxy::error_for_status(const HttpClient::Response& response) const {
  const int status = response.status;
  std::string reason = "it answered with status " + std::to_string(status);
  for (const auto& [code, error, disconnect] : config_.http.status_to_code_transforms) {
    if (code != status) continue;
    if (error.code != 0) {
      return {ProxyError::Kind::refused,
              proto::Error{static_cast<std::uint32_t>(error.code), error.message, error.temporary},
              std::move(reason)};
    }
    return {ProxyError::Kind::refused,
            proto::Disconnect{static_cast<std::uint32_t>(disconnect.code), disconnect.reason},
            std::move(reason)};
  }

  if (status / 100 == 3) {
    reason += " and the location " + quote(redact_location(response.header("Location"))) +
              ": only 307 and 308 are followed, since they keep the POST";
  }
  const bool is_outage = status >= 500 || status == 408 || status == 429;
  return is_outage ? ProxyError::outage(std::move(reason))
                   : ProxyError::unusable(std::move(reason));
}

Async<ProxyResult<ConnectResponse>> Proxy::connect(const ProxyCaller& caller,
                                                   const proto::ConnectRequest& request) {
  RequestBuilder builder{*this, caller};
  builder.text("name", request.name).text("version", request.version);
  builder.data(request.data).channels(request.subs);
  return call_and_parse<ConnectResponse>(ProxyEvent::connect, builder.finish());
}

Async<ProxyResult<ConnectionRefreshResponse>> Proxy::refresh(const ProxyCaller& caller) {
  return call_and_parse<ConnectionRefreshResponse>(
      ProxyEvent::refresh, RequestBuilder{*this, caller}.identity().finish());
}

Async<ProxyResult<SubscriptionGrant>> Proxy::subscribe(const ProxyCaller& caller,
                                                       std::string_view channel,
                                                       std::string_view data) {
  return call_and_parse<SubscriptionGrant>(
      ProxyEvent::subscribe,
      RequestBuilder{*this, caller}.identity().text("channel", channel).data(data).finish());
}

Async<ProxyResult<SubRefreshResponse>> Proxy::sub_refresh(const ProxyCaller& caller,
                                                          std::string_view channel) {
  return call_and_parse<SubRefreshResponse>(
      ProxyEvent::sub_refresh,
      RequestBuilder{*this, caller}.identity().text("channel", channel).finish());
}

Async<ProxyResult<PublishResponse>> Proxy::publish(const ProxyCaller& caller,
                                                   std::string_view channel,
                                                   std::string_view data) {
  return call_and_parse<PublishResponse>(
      ProxyEvent::publish,
      RequestBuilder{*this, caller}.identity().text("channel", channel).data(data).finish());
}

Async<ProxyResult<MapChangeResponse>> Proxy::change_map(const ProxyCaller& caller,
                                                        const proto::PublishRequest& request) {
  RequestBuilder builder{*this, caller};
  builder.identity().text("channel", request.channel).text("key", request.key).data(request.data);
  return call_and_parse<MapChangeResponse>(
      request.removed ? ProxyEvent::map_remove : ProxyEvent::map_publish, builder.finish());
}

Async<ProxyResult<proto::RPCResult>> Proxy::rpc(const ProxyCaller& caller,
                                                const proto::RPCRequest& request) {
  RequestBuilder builder{*this, caller};
  builder.identity().text("method", request.method).data(request.data);
  return call_and_parse<proto::RPCResult>(ProxyEvent::rpc, builder.finish());
}

Async<Proxy::Answer> Proxy::poll(Loop& loop, std::string body, std::size_t max_data_bytes,
                                 Permit held) {
  PreparedCall call{loop, [] { return false; }, max_data_bytes,
                    make_request(std::move(body), {}, max_data_bytes), std::move(held)};
  auto calling = send(ProxyEvent::shared_poll_refresh, std::move(call));
  auto answer = co_await calling;
  if (!answer) {
    count_unusable_poll();
    answer.error().reason.insert(0, key_ + ": ");
  }
  co_return answer;
}

void Proxy::count_unusable_poll() const {
  metrics::proxy_errors.at(ProxyEvent::shared_poll_refresh, name_).add();
}

}  // namespace gyre
