#include "server/consumers/postgres/connector.hpp"

#include <chrono>
#include <exception>
#include <mutex>
#include <utility>

namespace gyre::consumers::postgres {
namespace {

using Dialled = SourceResult<std::shared_ptr<PGconn>>;

// The server's own error for a slow statement says more, so it gets time to arrive.
constexpr std::chrono::seconds kAnswerAllowance{2};

Dialled connect_blocking(const ConnectOptions& options) {
  std::string error;
  for (const Parameters& parameters : options.attempts()) {
    std::vector<const char*> keys;
    std::vector<const char*> values;
    for (const auto& [key, value] : parameters) {
      keys.push_back(key.c_str());
      values.push_back(value.c_str());
    }
    keys.push_back(nullptr);
    values.push_back(nullptr);
    std::shared_ptr<PGconn> connection{
        PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/0), PQfinish};
    if (PQstatus(connection.get()) == CONNECTION_OK) return connection;
    error.append(error.empty() ? "" : "; ").append(last_error(connection.get()));
  }
  return SourceError{error};
}

}  // namespace

/// The state that the threads share with the connector. It outlives the connector if they do.
struct Connector::Shared {
  Shared(std::string_view dsn, const config::Tls& tls) : options{dsn, tls} {}

  const ConnectOptions options;
  std::mutex mutex;
  bool is_abandoned = false;  // The loop may be gone.
};

Connector::Connector(Loop& loop, std::string_view dsn, const config::Tls& tls)
    : loop_{loop}, shared_{std::make_shared<Shared>(dsn, tls)} {}

Connector::~Connector() {
  {
    const std::lock_guard lock{shared_->mutex};
    shared_->is_abandoned = true;
  }
  // A thread in the middle of a handshake would use OpenSSL while the exit tears that down. One
  // that takes longer than this is waiting for a silent server.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{1};
  for (Dial& dial : dials_) {
    const bool has_ended = dial.ended.wait_until(deadline) == std::future_status::ready;
    has_ended ? dial.thread.join() : dial.thread.detach();
  }
}

const ConnectOptions& Connector::options() const { return shared_->options; }

Async<Connected> Connector::connect() {
  Future<Dialled> future{loop_};
  std::packaged_task<void()> work{[shared = shared_, done = future.completion()] {
    Dialled dialled = connect_blocking(shared->options);
    const std::lock_guard lock{shared->mutex};
    if (!shared->is_abandoned) done(std::move(dialled));
  }};
  try {
    std::future<void> ended = work.get_future();
    std::thread thread{std::move(work)};
    const std::thread::id id = thread.get_id();
    dials_.push_back({std::move(ended), std::move(thread)});

    Dialled dialled = co_await future;
    const auto dial =
        std::ranges::find(dials_, id, [](Dial& each) { return each.thread.get_id(); });
    dial->thread.join();  // It has only to return.
    dials_.erase(dial);
    if (!dialled) co_return dialled.error();
    co_return std::make_unique<Connection>(loop_, std::move(*dialled),
                                           options().statement_timeout() + kAnswerAllowance);
  } catch (const std::exception& error) {
    co_return SourceError{std::string{"cannot open a connection: "} + error.what()};
  }
}

}  // namespace gyre::consumers::postgres
