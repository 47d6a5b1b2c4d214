// Crowds that connect at once.

#include <algorithm>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include <fmt/core.h>
#include <openssl/ssl.h>

#include "bench/load/crowd/crowd_run.hpp"
#include "bench/load/crowd/crowds.hpp"
#include "bench/load/crowd/slow_backend.hpp"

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
      const bool in_order =
          has(R"("error":)") ? has(R"("temporary":true)") : !by_proxy || has(data);
      if (in_order || client.has_joined()) return false;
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

}  // namespace

void tls_handshakes(CrowdRun& run) {
  if (!run.plan().target.clients.tls) throw Failure{"handshakes needs --tls"};
  // As browsers do. A system may prefer a group that costs the clients more than RSA does the
  // server.
  SSL_CTX_set1_groups_list(run.server().clients.tls.get(), "X25519:P-256");
  RetryingClients clients{run, run.scaled(5000), RetryingClients::Identity::token, std::nullopt};
  // The sockets are connected first, because the kernel's backlog would not hold them all. Their
  // ClientHellos are sent by the first poll, which is while the server is stopped.
  clients.dial();
  run.measure_at_once([] {}, [&] { clients.wait_until_all_are_in(); });
  clients.report();
}

void storm(CrowdRun& run) {
  if (run.plan().backend_port == 0) throw Failure{"storm needs --backend-port"};
  SlowBackend backend{run, 50ms};
  RetryingClients clients{run, run.scaled(10'000), RetryingClients::Identity::proxy, 5s};
  run.measure([&] {
    clients.dial();
    clients.wait_until_all_are_in();
  });
  clients.report();
  backend.report();
}

}  // namespace gyre::load
