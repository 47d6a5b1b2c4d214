#include "server/consumers/postgres/connection.hpp"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>
#include <optional>
#include <system_error>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <openssl/ssl.h>

#include "server/runtime/asio_reactor.hpp"
#include "util/strings.hpp"

namespace gyre::consumers::postgres {
namespace {

using Descriptor = boost::asio::posix::stream_descriptor;

template <class T>
using LibpqPointer = std::unique_ptr<T, decltype(&PQfreemem)>;

std::string take_text(char* text) {
  const LibpqPointer<char> owner{text, PQfreemem};
  return text != nullptr ? text : "";
}

/// Only the primary message is taken, because the details can quote a row.
QueryError error_of(const Result& result, const PGconn* connection) {
  const char* message = PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY);
  const char* sqlstate = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
  return {{message != nullptr ? message : last_error(connection)},
          sqlstate != nullptr ? sqlstate : ""};
}

}  // namespace

std::string last_error(const PGconn* connection) {
  std::vector<std::string> lines;
  for (std::string_view rest = PQerrorMessage(connection); !rest.empty();) {
    lines.emplace_back(trim(take_until("\n", rest)));
  }
  return join(lines, " ");
}

/// Has Asio watch a copy of the socket's descriptor, since libpq closes its own when it fails.
struct Connection::Watch : std::enable_shared_from_this<Watch> {
  Watch(Loop& loop, int original) : socket{io_context_of(loop)}, alarm{loop} {
    const int copy = ::fcntl(original, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) throw std::system_error{errno, std::generic_category()};
    socket.assign(copy);
  }

  void wait_for(Descriptor::wait_type event, bool Watch::* is_waiting) {
    if (std::exchange(this->*is_waiting, true)) return;
    socket.async_wait(event, [weak = weak_from_this(), is_waiting](boost::system::error_code) {
      const std::shared_ptr<Watch> self = weak.lock();
      if (!self) return;
      (*self).*is_waiting = false;
      self->is_ready = true;
      self->alarm.wake();
    });
  }

  Descriptor socket;
  Alarm alarm;
  bool awaits_input = false;
  bool awaits_room = false;
  bool is_ready = false;
};

Connection::Connection(Loop& loop, std::shared_ptr<PGconn> connection, Duration timeout)
    : loop_{loop},
      connection_{std::move(connection)},
      timeout_{timeout},
      watch_{std::make_shared<Watch>(loop, PQsocket(connection_.get()))} {
  PQsetnonblocking(connection_.get(), 1);
  // By default libpq prints the server's notices on standard error, among the lines of the log.
  PQsetNoticeProcessor(connection_.get(), [](void* /*context*/, const char* /*text*/) {}, nullptr);
}

Connection::~Connection() = default;

Async<Results> Connection::query(std::string sql) {
  PGconn* const connection = connection_.get();
  const TimePoint deadline = loop_.now() + timeout_;
  std::vector<Result> results;
  bool is_working = PQsendQuery(connection, sql.c_str()) == 1;
  while (is_working) {
    const int unsent = PQflush(connection);
    if (unsent < 0) break;
    while (PQisBusy(connection) == 0) {
      Result result{PQgetResult(connection)};
      if (result.get() == nullptr) {
        deliver_notifications();
        co_return results;
      }
      const ExecStatusType status = PQresultStatus(result.get());
      if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
        co_return error_of(result, connection);
      }
      results.push_back(std::move(result));
    }
    const bool is_ready = co_await await_socket(unsent > 0, deadline);
    if (!is_ready) {
      co_return QueryError{{"PostgreSQL has not answered for " +
                            std::to_string(timeout_ / std::chrono::seconds{1}) + " s"}};
    }
    is_working = read_input();
  }
  co_return QueryError{{last_error(connection)}};
}

Async<SourceResult<>> Connection::await_notifications(TimePoint deadline) {
  while (loop_.now() < deadline) {
    co_await await_socket(false, deadline);
    if (!read_input()) co_return SourceError{last_error(connection_.get())};
    deliver_notifications();
  }
  co_return Done{};
}

Async<bool> Connection::await_socket(bool is_writing, TimePoint deadline) {
  watch_->is_ready = false;
  watch_->wait_for(Descriptor::wait_read, &Watch::awaits_input);
  if (is_writing) watch_->wait_for(Descriptor::wait_write, &Watch::awaits_room);
  co_await watch_->alarm.sleep_until(deadline);
  co_return watch_->is_ready;
}

/// libpq may take only a part of a TLS record. The socket would not report the rest, which OpenSSL
/// has already read.
bool Connection::read_input() {
  for (;;) {
    if (PQconsumeInput(connection_.get()) == 0) return false;
    const auto* tls = static_cast<const SSL*>(PQsslStruct(connection_.get(), "OpenSSL"));
    if (tls == nullptr || SSL_pending(tls) == 0) return true;
  }
}

void Connection::deliver_notifications() const {
  while (const LibpqPointer<PGnotify> notification{PQnotifies(connection_.get()), PQfreemem}) {
    if (on_notification) on_notification(notification->extra);
  }
}

bool Connection::has_input() const {
  pollfd socket{.fd = PQsocket(connection_.get()), .events = POLLIN};
  return ::poll(&socket, 1, 0) > 0;
}

std::string_view Connection::server_encoding() const {
  const char* encoding = PQparameterStatus(connection_.get(), "server_encoding");
  return encoding != nullptr ? encoding : "";
}

std::string Connection::literal(std::string_view text) const {
  return take_text(PQescapeLiteral(connection_.get(), text.data(), text.size()));
}

std::string Connection::identifier(std::string_view text) const {
  return take_text(PQescapeIdentifier(connection_.get(), text.data(), text.size()));
}

}  // namespace gyre::consumers::postgres
