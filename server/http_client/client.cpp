#include "server/http_client/client.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "server/http_client/large_reply.hpp"
#include "server/http_client/reply.hpp"
#include "server/http_client/request.hpp"
#include "server/net/outbound_connection.hpp"
#include "server/net/resolver.hpp"

namespace gyre {
namespace {

namespace asio = boost::asio;

constexpr int kMaxRedirects = 5;
constexpr const char* kReading = "reading the reply";
constexpr std::chrono::milliseconds kLookForMemoryAfter{5};

/// Idle keep-alive connections, by origin.
class ConnectionPool {
 public:
  /// Limits all origins together. Lowering the limit closes no connection.
  void set_limit(std::size_t count) { limit_ = std::min(count, kMaxTotal); }

  /// Returns the most recently used connection that is still open, or null. That order lets the
  /// surplus from a burst expire.
  std::shared_ptr<OutboundConnection> take(const Origin& origin) {
    while (idle_.contains(origin)) {
      auto newest = idle_.extract(std::prev(idle_.upper_bound(origin)));
      if (newest.mapped()->end_idle()) return std::move(newest.mapped());
    }
    return nullptr;
  }

  /// Keeps `connection` for at most `timeout`, if there is room.
  void put(const Origin& origin, std::shared_ptr<OutboundConnection> connection, Duration timeout) {
    if (idle_.size() >= limit_) return;
    if (idle_.size() >= kMaxPerOrigin && idle_.count(origin) >= kMaxPerOrigin) return;
    const auto entry = idle_.emplace(origin, std::move(connection));
    entry->second->begin_idle(timeout, [this, entry] { idle_.erase(entry); });
  }

 private:
  static constexpr std::size_t kMaxPerOrigin = 256;
  static constexpr std::size_t kMaxTotal = 4096;

  std::multimap<Origin, std::shared_ptr<OutboundConnection>> idle_;
  std::size_t limit_ = kMaxTotal;
};

/// The state that the calls of one client share. It lives until the client and all its calls are
/// gone.
struct ClientState {
  explicit ClientState(asio::io_context& io)
      : context{io},
        resolver{clock, [&io](std::function<void()> task) { asio::post(io, std::move(task)); }} {}

  asio::io_context& context;
  SystemClock clock;
  Resolver resolver;
  ConnectionPool pool;
};

/// One call, including its redirects. A request is never retried after a failure, because the
/// backend may have acted on it. The pending wait for the deadline keeps the call alive.
class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(std::shared_ptr<ClientState> state, HttpClient::Request request,
       Completion<HttpClient::Result> done)
      : state_{std::move(state)},
        request_{std::move(request)},
        done_{std::move(done)},
        deadline_{state_->context, request_.timeout},
        pause_{state_->context} {}

  void start() {
    deadline_.async_wait([self = shared_from_this()](boost::system::error_code /*error*/) {
      if (self->done_) self->on_deadline();
    });
    find_connection();
  }

 private:
  /// Continues with `step` if the operation succeeds and the call has not ended in the meantime.
  OutboundConnection::Callback then(void (Call::*step)(std::size_t)) {
    return [self = shared_from_this(), step](const OutboundConnection::Result& result) {
      if (!self->done_) return;
      if (!result) return self->fail(result.error().message);
      (self.get()->*step)(*result);
    };
  }

  void on_deadline() {
    const auto limit = std::chrono::duration_cast<std::chrono::milliseconds>(request_.timeout);
    fail("timed out after " + std::to_string(limit.count()) + " ms");
  }

  void find_connection() {
    auto prepared = prepare_request(request_);
    if (!prepared) {
      prepared.error().invalid_request = true;
      return finish(std::move(prepared.error()));
    }
    outgoing_ = std::move(*prepared);

    connection_ = state_->pool.take(outgoing_.origin);
    if (connection_) return write();

    activity_ = "resolving the host name";
    state_->resolver.resolve(outgoing_.origin.host, dns_query_,
                             [this](const DnsResult& addresses) { on_resolved(addresses); });
  }

  void on_resolved(const DnsResult& addresses) {
    if (!addresses) return fail(addresses.error().message);
    activity_ = "connecting";
    connection_ = std::make_shared<OutboundConnection>(state_->context);
    connection_->connect(*addresses, outgoing_.origin.port, then(&Call::on_connected));
  }

  void on_connected(std::size_t /*size*/) {
    if (!outgoing_.origin.secure) return write();
    activity_ = "negotiating TLS";
    connection_->start_tls(request_.tls ? request_.tls : system_tls_context(),
                           outgoing_.origin.host, then(&Call::on_tls_started));
  }

  void on_tls_started(std::size_t /*size*/) { write(); }

  void write() {
    activity_ = "sending the request";
    connection_->write(outgoing_.bytes, then(&Call::on_written));
  }

  void on_written(std::size_t /*size*/) {
    activity_ = kReading;
    reply_.emplace(request_);
    read();
  }

  void read() { connection_->read(reply_->prepare(), then(&Call::on_read)); }

  void on_read(std::size_t size) {
    const HttpReplyParser::Result progress = reply_->commit(size);
    if (!progress) return fail(progress.error().message, progress.error().too_large);
    if (*progress == HttpReplyParser::Progress::need_more) {
      return reply_->body_size() > LargeReply::kMaxSmallBytes ? grow_body(&Call::read) : read();
    }

    if (const Duration limit = reply_->keep_alive(); limit > Duration::zero()) {
      state_->pool.put(outgoing_.origin, connection_, limit);
    }
    connection_.reset();
    reply_->is_compressed() ? grow_body(&Call::take_reply) : take_reply();
  }

  /// Continues with `step` once the memory for large replies allows it.
  void grow_body(void (Call::*step)()) {
    if (!large_reply_) large_reply_.emplace();
    large_reply_->set_size(reply_->body_size());
    if (large_reply_->may_grow()) {
      activity_ = kReading;
      return (this->*step)();
    }
    activity_ = "waiting for memory, which other large replies fill; see node.memory_limit";
    pause_.expires_after(kLookForMemoryAfter);
    pause_.async_wait([self = shared_from_this(), step](boost::system::error_code /*error*/) {
      if (self->done_) self->grow_body(step);
    });
  }

  void take_reply() {
    HttpClient::Result response = reply_->take();
    if (!response) return fail(response.error().message, response.error().too_large);
    if (const std::size_t size = response->body.size(); size > LargeReply::kMaxSmallBytes) {
      response->large_body_bytes.set(size);
    }
    large_reply_.reset();
    if (reply_->location().empty() || !may_follow_redirect(request_, response->status)) {
      return finish(std::move(response));
    }
    follow(reply_->location());
  }

  void follow(std::string_view location) {
    activity_ = "following a redirect";
    if (++redirects_ > kMaxRedirects) return fail("too many redirects");
    if (auto error = redirect_request(request_, location)) return fail(error->message);
    find_connection();
  }

  void fail(const std::string& what, bool too_large = false) {
    finish(HttpClient::Error{what + " while " + activity_, too_large});
  }

  void finish(HttpClient::Result result) {
    deadline_.cancel();
    dns_query_.reset();
    large_reply_.reset();
    if (connection_) connection_->close();
    std::exchange(done_, nullptr)(std::move(result));
  }

  std::shared_ptr<ClientState> state_;
  HttpClient::Request request_;
  Completion<HttpClient::Result> done_;  // Empty once the call has ended.
  PreparedRequest outgoing_;
  int redirects_ = 0;
  const char* activity_ = "starting";

  asio::steady_timer deadline_;
  asio::steady_timer pause_;
  Resolver::Query dns_query_;
  std::shared_ptr<OutboundConnection> connection_;
  std::optional<HttpReplyParser> reply_;
  std::optional<LargeReply> large_reply_;
};

class AsyncClient final : public HttpClient {
 public:
  explicit AsyncClient(asio::io_context& context)
      : state_{std::make_shared<ClientState>(context)} {}
  AsyncClient(const AsyncClient&) = delete;
  AsyncClient& operator=(const AsyncClient&) = delete;

  ~AsyncClient() override {
    state_->resolver.stop();
    // The idle connections must be closed on the context's thread.
    asio::io_context& context = state_->context;
    asio::post(context, [state = std::move(state_)] {});
  }

  void send(Request request, Completion<Result> done) override {
    auto call = std::make_shared<Call>(state_, std::move(request), std::move(done));
    asio::post(state_->context, [call = std::move(call)] { call->start(); });
  }

  void limit_idle_connections(std::size_t count) override { state_->pool.set_limit(count); }

 private:
  std::shared_ptr<ClientState> state_;
};

class BlockingClient final : public HttpClient {
 public:
  void send(Request request, Completion<Result> done) override {
    context_.poll();  // Lets the pool drop connections that have been idle for too long.
    bool completed = false;
    client_.send(std::move(request), [&](Result result) {
      completed = true;
      done(std::move(result));
    });
    while (!completed) context_.run_one();
  }

 private:
  asio::io_context context_{1};
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  AsyncClient client_{context_};
};

}  // namespace

std::unique_ptr<HttpClient> make_http_client(asio::io_context& context) {
  return std::make_unique<AsyncClient>(context);
}

std::unique_ptr<HttpClient> make_blocking_http_client() {
  return std::make_unique<BlockingClient>();
}

}  // namespace gyre
