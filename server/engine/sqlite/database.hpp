#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

// Wraps SQLite's C interface with ownership and exceptions. Threads: one at a time.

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

  /// Runs one or more statements, and ignores their rows.
  void execute(const char* sql);
  /// Returns the first column of a statement's first row, or 0 if it has no rows.
  std::int64_t integer(const char* sql);

  /// Whether closing moves the write-ahead log into the file, and deletes it.
  void checkpoint_on_close(bool enabled);
  /// Moves the log into the file now if possible, so that the log's space is reused.
  void try_checkpoint() noexcept;
  /// Undoes the open transaction. After some errors SQLite has done so itself.
  void roll_back() noexcept;

  /// Has long statements call `condition` every few rows, and fail if it returns true. Borrows it
  /// until the next call, which may pass null.
  void interrupt_when(std::function<bool()>* condition);

  /// Makes the file allocate disk space in steps of this size.
  void grow_by(int bytes);
  /// Allocates the disk space for a file of this size now.
  void reserve(std::int64_t bytes);

  /// Rows written since opening, whether or not they were committed.
  std::int64_t total_changes() const;

 private:
  friend class Statement;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

/// A prepared statement. Strings are bound as blobs, and unsigned numbers as the signed ones with
/// the same bits. Ownership: borrows the database.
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
    std::uint64_t unsigned_integer(int column) const {
      return static_cast<std::uint64_t>(integer(column));
    }
    /// Valid until next().
    std::string_view bytes(int column) const;

   private:
    sqlite3_stmt* handle_;
  };

  Statement(Database& database, std::string_view sql);

  /// Borrows the strings until the Rows are destroyed.
  [[nodiscard]] Rows query(const auto&... values) {
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
    return Rows{handle_.get()};
  }

  /// Runs a statement that returns no rows.
  void run(const auto&... values) {
    for (Rows rows = query(values...); rows.next();) {
    }
  }

 private:
  void bind(int index, std::string_view bytes);
  void bind(int index, std::int64_t number);
  void bind(int index, std::integral auto number) {
    bind(index, static_cast<std::int64_t>(number));
  }

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace gyre::sqlite
