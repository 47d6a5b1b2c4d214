#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/sections/proxy.hpp"
#include "proto/codec.hpp"
#include "server/backend/proxy_response.hpp"
#include "server/backend/semaphore.hpp"
#include "server/http_client/client.hpp"
#include "server/metrics/labels.hpp"

namespace gyre {

/// One for each loop.
using HttpClients = std::vector<std::unique_ptr<HttpClient>>;

/// The headers of a client that some proxy passes on to the backend.
struct ClientHeaders {
  HttpClient::Headers real;      ///< Of the request that opened the connection.
  HttpClient::Headers emulated;  ///< Of the connect command.
};

/// The connection on whose behalf a proxy is called. Its views are borrowed only until the call
/// returns its coroutine.
struct ProxyCaller {
  Loop& loop;
  std::string_view client;
  std::string_view transport;
  proto::Format format;
  std::string_view user;
  std::string_view meta;
  const ClientHeaders& headers;
  std::size_t max_data_bytes;  ///< The most that the client may be sent in one message.
  /// Kept for as long as the coroutine lives. A call that had to wait for a permit is not sent if
  /// this returns true.
  std::function<bool()> has_left;
};

/// Calls one endpoint of the application's backend, with at most `max_concurrent_calls` at once.
///
/// Destroying a coroutine removes its call from the queue. A call that has been sent runs to its
/// end and keeps its permit until then, because the backend is still working on it.
///
/// Threads: any loop. Ownership: borrows the HTTP clients.
class Proxy {
 public:
  using Answer = Expected<HttpClient::Response, ProxyError>;  ///< A response has status 200.

  /// `key` names it in the log, and `name` in the metrics.
  Proxy(std::string key, std::string name, const config::Proxy& config, const HttpClients& clients);

  /// Makes the proxy's series for `event` visible before the first call.
  void register_metrics(metrics::ProxyEvent event) const;

  Async<ProxyResult<ConnectResponse>> connect(const ProxyCaller& caller,
                                              const proto::ConnectRequest& request);
  Async<ProxyResult<ConnectionRefreshResponse>> refresh(const ProxyCaller& caller);
  Async<ProxyResult<SubscriptionGrant>> subscribe(const ProxyCaller& caller,
                                                  std::string_view channel, std::string_view data);
  Async<ProxyResult<SubRefreshResponse>> sub_refresh(const ProxyCaller& caller,
                                                     std::string_view channel);
  Async<ProxyResult<PublishResponse>> publish(const ProxyCaller& caller, std::string_view channel,
                                              std::string_view data);
  Async<ProxyResult<MapChangeResponse>> change_map(const ProxyCaller& caller,
                                                   const proto::PublishRequest& request);
  Async<ProxyResult<proto::RPCResult>> rpc(const ProxyCaller& caller,
                                           const proto::RPCRequest& request);

  /// Polls for the keys of a shared poll, on behalf of no client. `held` is kept until the call has
  /// ended, even if the coroutine is destroyed before.
  Async<Answer> poll(Loop& loop, std::string body, std::size_t max_data_bytes, Permit held);
  /// For a body from poll() that the caller could not use.
  void count_unusable_poll() const;

 private:
  class RequestBuilder;

  struct PreparedCall {
    Loop& loop;
    std::function<bool()> caller_has_left;
    std::size_t max_data_bytes;
    std::optional<HttpClient::Request> request;  // Empty if a payload is not valid JSON.
    Permit callers_permit;
  };

  HttpClient::Request make_request(std::string body, const ClientHeaders& headers,
                                   std::size_t max_data_bytes) const;
  template <class Response>
  Async<ProxyResult<Response>> call_and_parse(metrics::ProxyEvent event, PreparedCall call);
  Async<Answer> send(metrics::ProxyEvent event, PreparedCall call);
  Async<Expected<Permit, ProxyError>> acquire_permit(metrics::ProxyEvent event,
                                                     const PreparedCall& call);
  ProxyError error_for_status(const HttpClient::Response& response) const;

  const std::string key_;
  const std::string name_;
  const config::Proxy config_;  // A copy, since a proxy outlives reloads.
  const HttpClients& clients_;
  const TlsContext tls_;
  Semaphore permits_;
};

}  // namespace gyre
