#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

// SQLite's C interface with owners and exceptions. Threads: one at a time.

namespace gyre::sqlite {

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int code = 0)
      : std::runtime_error{message}, code_{code} {}

  /// SQLite's primary result code, or 0 if the error is not SQLite's.
  int code() const { return code_; }

 private:
  int code_;
};

class Database {
 public:
  /// The file must exist. Nothing is read yet.
  explicit Database(const std::string& path);

  /// One or more statements, whose rows are dropped.
  void execute(const char* sql);
  /// The first value that a statement gives.
  std::int64_t integer(const char* sql);

  /// Whether closing moves the write-ahead log into the file, and deletes it.
  void checkpoint_on_close(bool enabled);
  /// Does that move now, if it can, so that the log's room is used again.
  void try_checkpoint() noexcept;
  /// Undoes the open transaction. After some errors SQLite has done so itself.
  void roll_back() noexcept;

  /// Has the file take its room on the disk in steps of this size.
  void grow_by(int bytes);
  /// Takes the room for a file of this size now.
  void reserve(std::int64_t bytes);

  /// Rows written since opening, whether or not they were committed.
  std::int64_t total_changes() const;

 private:
  friend class Statement;

  struct Close {
    void operator()(sqlite3* handle) const;
  };

  std::unique_ptr<sqlite3, Close> handle_;
};

/// Prepared once. Strings are bound as blobs, and unsigned numbers as the signed ones of the same
/// bits. Ownership: borrows the database.
class Statement {
 public:
  /// One run of the statement, which ends with this object.
  class Rows {
   public:
    explicit Rows(sqlite3_stmt* handle) : handle_{handle} {}
    Rows(const Rows&) = delete;
    Rows& operator=(const Rows&) = delete;
    ~Rows();

    [[nodiscard]] bool next();
    std::int64_t integer(int column) const;
    std::uint64_t natural(int column) const { return static_cast<std::uint64_t>(integer(column)); }
    /// Valid until next().
    std::string_view bytes(int column) const;

   private:
    sqlite3_stmt* handle_;
  };

  Statement(Database& database, std::string_view sql);

  /// Borrows the strings until the rows are done with.
  [[nodiscard]] Rows query(const auto&... values) {
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
    return Rows{handle_.get()};
  }

  /// For a statement that gives no rows.
  void run(const auto&... values) {
    for (Rows rows = query(values...); rows.next();) {
    }
  }

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* handle) const;
  };

  void bind(int index, std::string_view bytes);
  void bind(int index, std::int64_t number);
  void bind(int index, std::integral auto number) {
    bind(index, static_cast<std::int64_t>(number));
  }

  std::unique_ptr<sqlite3_stmt, Finalize> handle_;
};

}  // namespace gyre::sqlite
