#pragma once

#include <libpq-fe.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/consumers/source.hpp"
#include "server/runtime/alarm.hpp"

namespace gyre::consumers::postgres {

/// The result of one statement, as text.
class Result {
 public:
  explicit Result(PGresult* result) : result_{result, PQclear} {}

  PGresult* get() const { return result_.get(); }
  int rows() const { return PQntuples(get()); }
  bool is_null(int row, int column) const { return PQgetisnull(get(), row, column) == 1; }
  /// Empty for NULL.
  std::string_view text(int row, int column) const {
    return {PQgetvalue(get(), row, column),
            static_cast<std::size_t>(PQgetlength(get(), row, column))};
  }
  /// How many rows a DELETE has removed.
  std::string_view affected_rows() const { return PQcmdTuples(get()); }

 private:
  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

struct QueryError : SourceError {
  std::string sqlstate;  ///< Empty unless the server has reported the error.
};

using Results = Expected<std::vector<Result>, QueryError>;

/// libpq's latest error on one line. It names the host, the user and the database, but no password.
std::string last_error(const PGconn* connection);

/// An open connection that never blocks its loop. It uses only the simple query protocol and keeps
/// no state in the session, so it works through a transaction pooler. After an error, destroy it,
/// which also rolls back its transaction.
///
/// Threads: the loop's. One coroutine at a time may use it.
class Connection {
 public:
  /// An answer that takes longer than `timeout` is an error. Throws std::system_error if the
  /// process has no descriptor to spare.
  Connection(Loop& loop, std::shared_ptr<PGconn> connection, Duration timeout);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// Sends the statements in one round trip, and returns a result for each. The first that fails
  /// ends the run.
  Async<Results> query(std::string sql);

  /// Passes on the notifications that arrive until `deadline`.
  Async<SourceResult<>> await_notifications(TimePoint deadline);
  /// Gets the payload of each notification. Without it they are discarded.
  std::function<void(std::string_view)> on_notification;

  /// Whether it is outside a transaction, with no query under way.
  bool is_idle() const { return PQtransactionStatus(connection_.get()) == PQTRANS_IDLE; }
  /// For an idle connection, input means that the server has closed it.
  bool has_input() const;

  int server_version() const { return PQserverVersion(connection_.get()); }
  std::string_view server_encoding() const;
  /// These quote text for SQL. They return an empty string if it is not UTF-8.
  std::string literal(std::string_view text) const;
  std::string identifier(std::string_view text) const;

 private:
  struct Watch;

  Async<bool> await_socket(bool is_writing, TimePoint deadline);
  bool read_input();
  void deliver_notifications() const;

  Loop& loop_;
  const std::shared_ptr<PGconn> connection_;
  const Duration timeout_;
  const std::shared_ptr<Watch> watch_;
};

}  // namespace gyre::consumers::postgres
