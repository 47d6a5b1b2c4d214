#pragma once

#include <chrono>
#include <cstddef>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/sections/tls.hpp"
#include "server/consumers/memory_file.hpp"

namespace gyre::consumers::postgres {

using Parameters = std::map<std::string, std::string>;

/// How to reach one database: a DSN and a TLS section, in libpq's terms.
///
/// Threads: any, since it never changes.
class ConnectOptions {
 public:
  /// `dsn` has been validated. Throws std::system_error if a certificate cannot be given to libpq.
  ConnectOptions(std::string_view dsn, const config::Tls& tls);
  ConnectOptions(const ConnectOptions&) = delete;
  ConnectOptions& operator=(const ConnectOptions&) = delete;

  /// The parameters of each way to connect, to be tried in order. This may block on DNS.
  std::vector<Parameters> attempts() const;

  /// The DSN's parameters that libpq does not know. They are set in each transaction, because a
  /// pooler refuses them at the start of a connection.
  const Parameters& settings() const { return settings_; }
  std::optional<std::size_t> max_connections() const { return max_connections_; }

  /// PostgreSQL cancels a statement after the first, and ends a transaction that is idle for the
  /// second. The DSN can set each as PostgreSQL does, but cannot switch it off.
  std::chrono::milliseconds statement_timeout() const { return statement_timeout_; }
  std::chrono::milliseconds idle_timeout() const { return idle_timeout_; }

 private:
  void apply(const config::Tls& tls);
  std::string as_file(const std::string& pem);
  void take_timeout(const std::string& setting, std::chrono::milliseconds& timeout);

  Parameters parameters_;
  Parameters settings_;
  std::optional<std::size_t> max_connections_;
  std::chrono::milliseconds statement_timeout_{10'000};
  std::chrono::milliseconds idle_timeout_{15'000};
  std::string server_name_;
  bool may_use_plain_text_ = false;
  std::list<MemoryFile> pem_files_;
};

}  // namespace gyre::consumers::postgres
