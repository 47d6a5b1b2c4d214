#include "server/cli/blocking_connection.hpp"

#include <array>
#include <functional>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "config/schema/text.hpp"
#include "server/cli/error.hpp"
#include "server/net/outbound_connection.hpp"
#include "server/net/resolver.hpp"

namespace gyre::cli {
namespace {

namespace asio = boost::asio;

template <class Result>
Completion<const Result&> store_in(std::optional<Result>& slot) {
  slot.reset();
  return [&slot](const Result& result) { slot = result; };
}

}  // namespace

struct BlockingConnection::State {
  explicit State(Duration each_wait) : timeout{each_wait} {}

  bool wait_for(const auto& slot) {
    const TimePoint end = TimePoint::clock::now() + timeout;
    while (!slot && context.run_one_until(end) > 0) continue;
    // The process may have been suspended, with the result waiting all along.
    if (!slot) context.poll();
    return slot.has_value();
  }

  void require(const auto& slot, const std::string& activity) {
    if (!wait_for(slot)) {
      throw RetryableError{"timed out after " + config::format_duration(timeout) + " while " +
                           activity};
    }
    if (!*slot) throw RetryableError{slot->error().message + " while " + activity};
  }

  const Duration timeout;

  // An operation that has timed out is still in progress, so all that it borrows is a member.
  std::optional<DnsResult> addresses;
  std::optional<OutboundConnection::Result> sent;  // Also the result of connecting.
  std::optional<OutboundConnection::Result> received;
  bool is_reading = false;
  std::string output;
  std::array<char, 64 * 1024> input;

  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> work{context.get_executor()};
  std::shared_ptr<OutboundConnection> connection = std::make_shared<OutboundConnection>(context);
};

BlockingConnection::BlockingConnection(const Origin& origin, Duration timeout)
    : state_{std::make_unique<State>(timeout)} {
  State& state = *state_;
  const SystemClock clock;
  Resolver resolver{clock, [&](std::function<void()> task) { asio::post(state.context, task); }};
  Resolver::Query query;
  resolver.resolve(origin.host, query, store_in(state.addresses));
  state.require(state.addresses, "resolving the host name");
  state.connection->connect(**state.addresses, origin.port, store_in(state.sent));
  state.require(state.sent, "connecting");
  if (!origin.secure) return;
  state.connection->start_tls(origin.tls, origin.host, store_in(state.sent));
  state.require(state.sent, "negotiating TLS");
}

BlockingConnection::~BlockingConnection() = default;

void BlockingConnection::write(std::string bytes) {
  State& state = *state_;
  if (!state.sent || !*state.sent) return;
  state.output = std::move(bytes);
  state.connection->write(state.output, store_in(state.sent));
  state.wait_for(state.sent);
}

std::optional<std::string_view> BlockingConnection::read() {
  State& state = *state_;
  if (!state.is_reading) state.connection->read(state.input, store_in(state.received));
  state.is_reading = !state.wait_for(state.received);
  if (state.is_reading) return std::nullopt;
  state.require(state.received, "reading");
  return std::string_view{state.input.data(), **state.received};
}

}  // namespace gyre::cli
