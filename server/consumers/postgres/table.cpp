#include "server/consumers/postgres/table.hpp"

#include <algorithm>
#include <memory>
#include <new>
#include <utility>

#include "server/runtime/log.hpp"
#include "util/strings.hpp"

namespace gyre::consumers::postgres {
namespace {

enum Column { kId, kMethod, kPayload, kSize, kIsBytea, kXmin };

constexpr std::string_view kClusterId = "(pg_catalog.pg_control_system()).system_identifier";

std::string payload_of(const Result& rows, int row) {
  std::string text{rows.text(row, kPayload)};
  if (rows.text(row, kIsBytea) != "t") return text;
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, decltype(&PQfreemem)> bytes{
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(text.c_str()), &size), PQfreemem};
  if (!bytes) throw std::bad_alloc{};
  return {reinterpret_cast<const char*>(bytes.get()), size};
}

std::string_view defect_of(const Result& rows, int row) {
  if (rows.is_null(row, kMethod)) return "its method is NULL";
  if (rows.is_null(row, kSize)) return "its payload is NULL";
  if (rows.is_null(row, kPayload)) return "it is larger than http_api.max_request_body_size";
  return {};
}

bool may_have_timed_out(const QueryError& error) {
  constexpr std::string_view kQueryCancelled = "57014";
  return error.sqlstate.empty() || error.sqlstate == kQueryCancelled;
}

}  // namespace

Table::Table(const Consumer& consumer, const ConnectOptions& options)
    : consumer_{consumer},
      config_{consumer.config().postgresql},
      options_{options},
      row_limits_(static_cast<std::size_t>(config_.num_partitions),
                  config_.partition_select_limit) {}

Async<SourceResult<>> Table::prepare(Connection& connection) {
  const auto set = [this](std::string_view name, const std::string& value) {
    begin_sql_.append("SET LOCAL ").append(name).append(" = ").append(value).append(";");
  };
  const std::string idle_ms = std::to_string(options_.idle_timeout().count());
  // A standby would grant the lock and give the rows, and refuse only the DELETE.
  begin_sql_ = "BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE;";
  set("statement_timeout", std::to_string(options_.statement_timeout().count()));
  set("idle_in_transaction_session_timeout", idle_ms);
  // Neither of those ends a transaction whose node has stopped reading in the middle of the rows.
  if (connection.server_version() >= 12'00'00) set("tcp_user_timeout", idle_ms);
  // Such a database may hold any bytes, and one bad row would fail the conversion of a whole round.
  if (connection.server_encoding() == "SQL_ASCII") set("client_encoding", "'SQL_ASCII'");
  for (const auto& [name, value] : options_.settings()) {
    begin_sql_.append("SELECT set_config(").append(connection.literal(name)).append(", ");
    begin_sql_.append(connection.literal(value)).append(", true);");
  }

  auto checking = connection.query(begin_sql_ + "COMMIT");
  if (const Results checked = co_await checking; !checked) {
    co_return SourceError{checked.error().message};
  }
  // A hosted database may lack this function, or keep it from its users.
  auto asking = connection.query(begin_sql_ + "SELECT " + std::string{kClusterId} + "; COMMIT");
  const Results answer = co_await asking;
  if (answer) {
    cluster_id_sql_ = kClusterId;
  } else if (!answer.error().sqlstate.starts_with("42") && answer.error().sqlstate != "0A000") {
    co_return SourceError{answer.error().message};
  }
  co_return Done{};
}

// The rows are read by a statement of their own, whose snapshot is taken after the lock and so
// lacks what the lock's last holder has deleted. It asks for the lock again only to read nothing
// without it. The subqueries have each payload converted to text once, and only after the limit.
std::string Table::read_sql(std::size_t partition) const {
  const std::string number = std::to_string(partition);
  const std::string lock = "pg_try_advisory_xact_lock(hashtext('centrifugo_partition_lock_" +
                           consumer_.name() + number + "'))";
  const std::string max_bytes = std::to_string(consumer_.max_body_bytes());
  const std::string first_rows = "SELECT id, method, payload, " +
                                 std::string{has_xmin_ ? "xmin" : "NULL"} + " AS version FROM " +
                                 config_.outbox_table_name + " WHERE partition = " + number +
                                 " AND id IS NOT NULL AND (SELECT " + lock +
                                 ") ORDER BY id LIMIT " + std::to_string(row_limits_[partition]);
  const std::string as_text =
      "SELECT id, method, payload::text AS body, pg_typeof(payload) = 'bytea'::regtype AS is_bytea,"
      " version FROM (" +
      first_rows + ") r OFFSET 0";
  const std::string with_sizes =
      "SELECT *, octet_length(body) AS size, sum(coalesce(octet_length(body), 0))"
      " OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) AS total FROM (" +
      as_text + ") r";
  return begin_sql_ + "SELECT " + lock + ", " + cluster_id_sql_ +
         "; SELECT id, left(method::text, 64), CASE WHEN size <= " + max_bytes +
         " OR is_bytea AND size / 2 - 1 <= " + max_bytes +
         " THEN body END, size, is_bytea, version FROM (" + with_sizes +
         ") r WHERE total - coalesce(size, 0) < " + std::to_string(kMaxRoundBytes) + " ORDER BY id";
}

Async<SourceResult<Round>> Table::begin(Connection& connection, std::size_t partition) {
  auto reading = connection.query(read_sql(partition));
  const Results results = co_await reading;
  co_return read_round(results, partition);
}

Async<SourceResult<Round>> Table::commit(Connection& connection, std::size_t partition,
                                         std::span<const std::int64_t> ids, bool begins_next) {
  std::string sql;
  if (!ids.empty()) {
    sql = "DELETE FROM " + config_.outbox_table_name + " WHERE id = ANY ('{";
    for (const std::int64_t id : ids) sql.append(std::to_string(id)).push_back(',');
    sql.pop_back();
    sql += "}'::int8[]) AND partition = " + std::to_string(partition) + ';';
  }
  sql += "COMMIT;";
  if (begins_next) sql += read_sql(partition);

  auto committing = connection.query(std::move(sql));
  const Results results = co_await committing;
  if (!results) co_return SourceError{results.error().message};
  // The same rows would otherwise be read and run again at once, without end.
  if (!ids.empty() && results->front().affected_rows() == "0") {
    co_return SourceError{"DELETE has removed none of the rows; check the table's policies"};
  }
  if (begins_next) co_return read_round(results, partition);
  co_return Round{};
}

SourceResult<Round> Table::read_round(const Results& results, std::size_t partition) {
  std::int64_t& limit = row_limits_[partition];
  if (!results) {
    if (may_have_timed_out(results.error())) limit = 1;
    note_missing_xmin(results.error());
    return SourceError{results.error().message};
  }
  if (results->size() < 2) return SourceError{"the server has not answered as PostgreSQL does"};
  const Result& lock = (*results)[results->size() - 2];
  const Result& rows = results->back();
  if (lock.rows() != 1 || lock.text(0, 0) != "t") return Round{};

  Round round{.has_lock = true};
  round.messages.reserve(static_cast<std::size_t>(rows.rows()));
  const std::string place = "partition " + std::to_string(partition) + ", id ";
  std::size_t bytes = 0;
  for (int row = 0; row < rows.rows(); ++row) {
    const std::string_view id_text = rows.text(row, kId);
    const auto id = parse_integer<std::int64_t>(id_text);
    if (!id) return SourceError{"the table's id is not an integer"};
    round.ids.push_back(*id);
    bytes += parse_integer<std::size_t>(rows.text(row, kSize)).value_or(0);

    Message& message = round.messages.emplace_back();
    message.body = payload_of(rows, row);
    message.method = rows.text(row, kMethod);
    message.defect = defect_of(rows, row);
    message.position.append(place).append(id_text);
    // An id comes again after a TRUNCATE or in a new table, but with another xmin: the transaction
    // that wrote the row. Both come again only in another cluster, or in a restored one.
    if (!rows.is_null(row, kXmin)) {
      message.identity =
          identity_of({lock.text(0, 1), place, id_text, rows.text(row, kXmin), message.body});
    }
  }
  round.is_full = rows.rows() >= limit || bytes >= kMaxRoundBytes;
  limit =
      bytes >= kMaxRoundBytes ? rows.rows() : std::min(2 * limit, config_.partition_select_limit);
  return round;
}

void Table::note_missing_xmin(const QueryError& error) {
  constexpr std::string_view kUndefinedColumn = "42703";
  if (error.sqlstate != kUndefinedColumn || error.message.find("xmin") == std::string::npos) return;
  if (!std::exchange(has_xmin_, false)) return;
  log::warn("the outbox has no xmin, so a crash can repeat rows that have no idempotency_key",
            {{"consumer", consumer_.name()}, {"remedy", "name a table, and not a view"}});
}

Async<SourceResult<std::uint64_t>> Table::count(Connection& connection) {
  auto counting = connection.query(begin_sql_ + "SELECT count(*) FROM (SELECT 1 FROM " +
                                   config_.outbox_table_name + " WHERE partition BETWEEN 0 AND " +
                                   std::to_string(config_.num_partitions - 1) + " LIMIT " +
                                   std::to_string(kMaxCountedRows) + ") r; COMMIT");
  const Results results = co_await counting;
  if (!results) co_return SourceError{results.error().message};
  if (results->size() < 2) co_return SourceError{"the server has not answered as PostgreSQL does"};
  co_return parse_integer<std::uint64_t>((*results)[results->size() - 2].text(0, 0)).value_or(0);
}

}  // namespace gyre::consumers::postgres
