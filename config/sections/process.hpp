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
  /// Unset: the cgroup's or the machine's. The other optional sizes default to a share of it: see
  /// server/runtime/memory_shares.hpp.
  std::optional<std::int64_t> memory_limit;
};

struct BanStorage {
  std::string
      file;  ///< Empty: `gyre-bans.db` in `$STATE_DIRECTORY`, or else the working directory.
};

struct Shutdown {
  Duration drain{};                             ///< Clients are sent away evenly over this time.
  Duration timeout = std::chrono::seconds{30};  ///< Counts from the end of `drain`.
};

}  // namespace gyre::config
