#pragma once

#include <future>
#include <memory>
#include <string_view>
#include <thread>
#include <vector>

#include "server/consumers/postgres/connect_options.hpp"
#include "server/consumers/postgres/connection.hpp"

namespace gyre::consumers::postgres {

using Connected = SourceResult<std::unique_ptr<Connection>>;

/// Opens connections to one database, each on a thread that ends when it is open. libpq's
/// non-blocking way to connect still blocks on DNS, and never gives up on a silent address to try
/// the next one.
///
/// Threads: the loop's.
class Connector {
 public:
  Connector(Loop& loop, std::string_view dsn, const config::Tls& tls);
  /// Waits up to a second for its threads, and then leaves them to end with the process.
  ~Connector();

  const ConnectOptions& options() const;

  /// Each of the DSN's addresses may take its `connect_timeout`, by default 10 s.
  Async<Connected> connect();

 private:
  struct Shared;

  struct Dial {
    std::future<void> ended;
    std::thread thread;
  };

  Loop& loop_;
  const std::shared_ptr<Shared> shared_;
  std::vector<Dial> dials_;
};

}  // namespace gyre::consumers::postgres
