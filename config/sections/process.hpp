#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "config/schema/types.hpp"

namespace gyre::config {

enum class LogLevel { trace, debug, info, warn, error, fatal, none };

struct Log {
  LogLevel level = LogLevel::info;
  std::string file;
};

struct Node {
  std::string name;          ///< Empty: `<hostname>_<port>`.
  std::int64_t threads = 0;  ///< 0: the CPUs the process may use.
  bool io_uring = true;
  /// If unset, it is the cgroup's limit or the machine's memory. The other optional sizes default
  /// to a share of it: see server/runtime/memory_shares.hpp.
  std::optional<std::int64_t> memory_limit;
};

struct BanStorage {
  /// If empty, `gyre-bans.db` in `$STATE_DIRECTORY`, or else in the working directory.
  std::string file;
};

struct Shutdown {
  Duration drain{};                             ///< Clients are disconnected evenly over this time.
  Duration timeout = std::chrono::seconds{30};  ///< Counts from the end of `drain`.
};

void add_rows(const Rows& rows, Log& in);
void add_rows(const Rows& rows, Node& in);
void add_rows(const Rows& rows, Shutdown& in);
void add_rows(const Rows& rows, BanStorage& in);

}  // namespace gyre::config
