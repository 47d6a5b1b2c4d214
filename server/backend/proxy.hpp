#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/sections/proxy.hpp"
#include "proto/codec.hpp"
#include "server/backend/answers.hpp"
#include "server/backend/permits.hpp"
#include "server/http_client/client.hpp"
#include "server/metrics/labels.hpp"

namespace gyre {

/// One for each loop.
using HttpClients = std::vector<std::unique_ptr<HttpClient>>;

/// The headers that a client brought and that some proxy passes on.
struct ClientHeaders {
  HttpClient::Headers real;      ///< Of the request that opened the connection.
  HttpClient::Headers emulated;  ///< Of the connect command.
};

/// The connection that the backend is asked about. Borrowed only until the call returns.
struct Caller {
  Loop& loop;
  std::string_view client;
  std::string_view transport;
  proto::Format format;
  std::string_view user;
  std::string_view meta;
  const ClientHeaders& headers;
  std::size_t max_data_bytes;  ///< The most that the client may be sent in one message.
  /// This one is kept while the coroutine lives, and asked at the end of a wait in the line.
  std::function<bool()> has_left;
};

/// Asks one endpoint of the application's backend, never more than `max_concurrent_calls` at once.
///
/// Destroying a coroutine takes its call out of the line. One that has been sent runs to its end,
/// and keeps its permit until then: the backend is still working on it.
///
/// Threads: any loop. Ownership: borrows its arguments.
class Proxy {
 public:
  /// `key` names it in the log, and `name` in the metrics.
  Proxy(std::string key, std::string name, const config::Proxy& config, const HttpClients& clients);

  /// Has its series for `event` appear before the first call.
  void show_metrics(metrics::Event event) const;

  Async<Decision<ConnectAnswer>> connect(const Caller& caller,
                                         const proto::ConnectRequest& request);
  Async<Decision<RefreshAnswer>> refresh(const Caller& caller);
  Async<Decision<SubscriptionGrant>> subscribe(const Caller& caller, std::string_view channel,
                                               std::string_view data);
  Async<Decision<RefreshAnswer>> sub_refresh(const Caller& caller, std::string_view channel);
  Async<Decision<PublishAnswer>> publish(const Caller& caller, std::string_view channel,
                                         std::string_view data);
  Async<Decision<proto::RPCResult>> rpc(const Caller& caller, const proto::RPCRequest& request);

 private:
  class Question;

  struct Call {
    Loop& loop;
    std::function<bool()> caller_has_left;
    std::size_t max_data_bytes;
    std::optional<HttpClient::Request> request;  // None: a payload is not JSON.
  };

  template <class Result>
  Async<Decision<Result>> ask(metrics::Event event, Call call);
  Async<Expected<std::string, Rebuff>> make(metrics::Event event, Call call);
  Async<Expected<Permit, Rebuff>> wait_for_turn(metrics::Event event, const Call& call);
  Rebuff judge_status(const HttpClient::Response& response) const;

  const std::string key_;
  const std::string name_;
  const config::Proxy& config_;
  const HttpClients& clients_;
  const TlsContext tls_;
  Permits permits_;
};

}  // namespace gyre
