// Crowds that connect at once, and the slow backend that the storm connects through.

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include <fmt/core.h>

#include "bench/load/crowd/crowd_run.hpp"
#include "bench/load/crowd/crowds.hpp"
#include "bench/load/crowd/http_peer.hpp"
#include "proto/json_reader.hpp"

namespace gyre::load {
namespace {

using namespace std::chrono_literals;

/// Clients that try to connect until they are in, with the JavaScript SDK's default backoff.
class RetryingClients {
 public:
  enum class Identity { token, proxy };

  /// With a `timeout`, a client gives up an attempt whose handshake or connect takes so long.
  RetryingClients(CrowdRun& run, std::size_t count, Identity identity,
                  std::optional<Duration> timeout)
      : run_{run}, identity_{identity}, timeout_{timeout}, visitors_(count) {}

  /// Opens every socket. They send nothing until the run next polls.
  void dial() {
    for (std::size_t index = 0; index < visitors_.size(); ++index) attempt(index);
  }

  void wait_until_all_are_in() {
    run_.wait_for("every client to get in", [this] { return admitted_ == visitors_.size(); });
  }

  void report() const {
    run_.report("admitted", static_cast<double>(admitted_));
    run_.report("retries", static_cast<double>(retries_));
  }

 private:
  struct Visitor {
    std::unique_ptr<JsonClient> client;
    int failures = 0;
    int timeouts_started = 0;
  };

  void attempt(std::size_t index) {
    Visitor& visitor = visitors_[index];
    const std::string user = fmt::format("visitor{}", index);
    const std::string data = fmt::format(R"("data":"{}")", user);
    const bool by_proxy = identity_ == Identity::proxy;
    visitor.client = std::make_unique<JsonClient>(
        run_.poller(), run_.server(),
        by_proxy ? "{" + data + "}" : connect_as(user, run_.plan().target));

    JsonClient& client = *visitor.client;
    client.on_message = [&client, by_proxy, data](std::string_view reply) {
      const auto has = [&](std::string_view part) { return reply.find(part) != reply.npos; };
      const bool expected =
          has(R"("error":)") ? has(R"("temporary":true)") : !by_proxy || has(data);
      if (expected || client.has_joined()) return false;
      throw CheckFailure{"a connect was answered with " + quote(reply)};
    };
    client.on_connected = [this] { ++admitted_; };
    client.on_closed = [this, index, &client](const std::string& reason) {
      if (client.has_joined()) throw CheckFailure{"a client was cut off: " + reason};
      retry(index);
    };
    client.on_open = [this, index] { restart_timeout(index); };
    restart_timeout(index);
  }

  void restart_timeout(std::size_t index) {
    if (!timeout_) return;
    Visitor& visitor = visitors_[index];
    run_.after(*timeout_, [this, index, &visitor, started = ++visitor.timeouts_started] {
      if (visitor.timeouts_started != started) return;
      if (!visitor.client->is_open() || visitor.client->has_joined()) return;
      visitor.client->close();
      retry(index);
    });
  }

  void retry(std::size_t index) {
    constexpr Duration least = 500ms;
    constexpr Duration most = 20s;
    const Duration spread = std::min(most, least * (1 << std::min(visitors_[index].failures++, 8)));
    const Duration jitter{std::uniform_int_distribution<Duration::rep>{0, spread.count()}(random_)};
    ++retries_;
    run_.after(std::min(most, least + jitter), [this, index] { attempt(index); });
  }

  CrowdRun& run_;
  Identity identity_;
  std::optional<Duration> timeout_;
  std::vector<Visitor> visitors_;
  std::minstd_rand random_{std::random_device{}()};
  std::size_t admitted_ = 0;
  std::size_t retries_ = 0;
};

/// The application behind a connect proxy. After 50 ms, it lets in the user that the client's
/// `data` names, and echoes that `data`. It listens on 127.0.0.1, at the plan's `backend_port`.
///
/// Ownership: borrows the run, which must not wait again once this is gone.
class SlowBackend final : Watcher {
 public:
  explicit SlowBackend(CrowdRun& run) : run_{run} {
    const int on = 1;
    setsockopt(listener_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    const auto* address = reinterpret_cast<const sockaddr*>(&endpoint_.resolved);
    if (bind(listener_, address, endpoint_.resolved_size) < 0 || listen(listener_, SOMAXCONN) < 0) {
      const std::string cause = std::strerror(errno);
      ::close(listener_);
      throw Failure{"--backend-port: cannot listen at " + endpoint_.address.authority() + ": " +
                    cause};
    }
    run.urgent_poller().add(listener_, *this, EPOLLIN);
  }
  ~SlowBackend() { ::close(listener_); }

  void report() const {
    const auto calls = static_cast<double>(answered_);
    run_.report("backend_calls", calls);
    run_.report("backend_most_at_once", static_cast<double>(most_at_once_));
    run_.report("backend_mean_ms", 1e3 * to_seconds(time_to_answer_) / std::max(calls, 1.0));
  }

 private:
  void on_ready(std::uint32_t /*events*/) override {
    constexpr int flags = SOCK_NONBLOCK | SOCK_CLOEXEC;
    for (int accepted = 0; (accepted = accept4(listener_, nullptr, nullptr, flags)) >= 0;) {
      HttpPeer& peer = connections_.emplace_back(run_.urgent_poller(), endpoint_);
      peer.on_message = [this, &peer](const HttpMessage& request) { answer_later(peer, request); };
      peer.adopt(accepted);
    }
  }

  void answer_later(HttpPeer& peer, const HttpMessage& request) {
    const std::string text = body_text(request);
    std::string_view data;
    proto::JsonReader json{text};
    json.enter_object();
    while (json.next_key()) json.key_is("data") ? json.read_raw(data) : json.skip();
    const std::string body = fmt::format(R"({{"result":{{"user":{0},"data":{0}}}}})", data);

    most_at_once_ = std::max(most_at_once_, ++in_flight_);
    run_.after(50ms, [this, &peer, body, asked = Clock::now()] {
      --in_flight_;
      ++answered_;
      time_to_answer_ += Clock::now() - asked;
      peer.send(fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}", body.size(), body));
    });
  }

  CrowdRun& run_;
  Endpoint endpoint_{{.host = "127.0.0.1", .port = run_.plan().backend_port}, ""};
  int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  std::deque<HttpPeer> connections_;

  std::size_t answered_ = 0;
  std::size_t in_flight_ = 0;  // A call counts until it is answered, even if its caller has gone.
  std::size_t most_at_once_ = 0;
  Duration time_to_answer_{};  // Summed over the calls.
};

}  // namespace

void tls_handshakes(CrowdRun& run) {
  if (!run.plan().target.clients.tls) throw Failure{"handshakes needs --tls"};
  RetryingClients clients{run, run.scaled(5000), RetryingClients::Identity::token, std::nullopt};
  // The sockets are connected first, because the kernel's backlog would not hold them all. Their
  // ClientHellos are sent by the first poll, which is while the server is stopped.
  clients.dial();
  run.measure_at_once([] {}, [&] { clients.wait_until_all_are_in(); });
  clients.report();
}

void storm(CrowdRun& run) {
  if (run.plan().backend_port == 0) throw Failure{"storm needs --backend-port"};
  SlowBackend backend{run};
  RetryingClients clients{run, run.scaled(10'000), RetryingClients::Identity::proxy, 5s};
  run.measure([&] {
    clients.dial();
    clients.wait_until_all_are_in();
  });
  clients.report();
  backend.report();
}

}  // namespace gyre::load
