#include "server/cli/blocking_io.hpp"

#include <array>
#include <string>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "config/schema/text.hpp"
#include "server/cli/client_commands.hpp"
#include "server/net/outbound_connection.hpp"
#include "server/net/resolver.hpp"

namespace gyre::cli {

using boost::asio::io_context;

struct HttpCaller::State {
  io_context context{1};
  boost::asio::executor_work_guard<io_context::executor_type> busy{context.get_executor()};
  std::unique_ptr<HttpClient> client = make_http_client(context);
};

HttpCaller::HttpCaller() : state_{std::make_unique<State>()} {}
HttpCaller::~HttpCaller() = default;

HttpClient::Result HttpCaller::call(HttpClient::Request request) {
  // Lets the pool drop a connection that has been idle for too long since the last call.
  state_->context.poll();
  std::optional<HttpClient::Result> result;
  state_->client->send(std::move(request),
                       [&result](HttpClient::Result given) { result = std::move(given); });
  while (!result) state_->context.run_one();
  return std::move(*result);
}

/// An operation that timed out is still under way, so all that it borrows is in here.
struct ByteStream::State {
  using Slot = std::optional<OutboundConnection::Result>;

  static OutboundConnection::Callback into(Slot& slot) {
    slot.reset();
    return [&slot](const OutboundConnection::Result& outcome) { slot = outcome; };
  }

  template <class Outcome>
  bool arrives(const std::optional<Outcome>& slot) {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    while (!slot && context.run_one_until(deadline) > 0) continue;
    // The process may have been suspended, with the answer waiting all along.
    if (!slot) context.poll();
    return slot.has_value();
  }

  template <class Outcome>
  void require(const std::optional<Outcome>& slot, const std::string& activity) {
    if (!arrives(slot)) {
      throw RetryableError{"timed out after " + config::format_duration(timeout) + " while " +
                           activity};
    }
    if (!*slot) throw RetryableError{slot->error().message + " while " + activity};
  }

  Duration timeout;
  std::optional<DnsResult> addresses;
  Slot sent;  // Also of connecting.
  Slot received;
  bool reading = false;
  std::string output;
  std::array<char, 64 * 1024> input;

  io_context context{1};
  boost::asio::executor_work_guard<io_context::executor_type> busy{context.get_executor()};
  std::shared_ptr<OutboundConnection> connection = std::make_shared<OutboundConnection>(context);
};

ByteStream::ByteStream(const Origin& origin, Duration timeout) : state_{std::make_unique<State>()} {
  State& state = *state_;
  state.timeout = timeout;

  const SystemClock clock;
  Resolver resolver{clock, [&state](std::function<void()> task) {
                      boost::asio::post(state.context, std::move(task));
                    }};
  Resolver::Query query;
  resolver.resolve(origin.host, query,
                   [&state](const DnsResult& answer) { state.addresses = answer; });
  state.require(state.addresses, "resolving the host name");

  state.connection->connect(**state.addresses, origin.port, State::into(state.sent));
  state.require(state.sent, "connecting");
  if (!origin.secure) return;
  state.connection->start_tls(origin.tls, origin.host, State::into(state.sent));
  state.require(state.sent, "negotiating TLS");
}

ByteStream::~ByteStream() = default;

void ByteStream::write(std::string_view bytes) {
  State& state = *state_;
  if (!state.sent || !*state.sent) throw RetryableError{"the connection takes no more"};
  state.output = bytes;
  state.connection->write(state.output, State::into(state.sent));
  state.require(state.sent, "sending");
}

std::optional<std::string_view> ByteStream::read() {
  State& state = *state_;
  if (!std::exchange(state.reading, true)) {
    state.connection->read(state.input, State::into(state.received));
  }
  if (!state.arrives(state.received)) return std::nullopt;
  state.reading = false;
  state.require(state.received, "reading");
  if (**state.received == 0) throw RetryableError{"the connection was closed"};
  return std::string_view{state.input.data(), **state.received};
}

}  // namespace gyre::cli
