#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace gyre::testing {

/// Polls until `condition` holds. Throws after a minute, naming `what` it waited for.
void wait_until(std::string_view what, const std::function<bool()>& condition);

/// A loopback TCP port that is free while this lives. As in the end-to-end tests, the UDP port of
/// the same number is held as a lock against tests in other processes.
class ReservedPort {
 public:
  ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ~ReservedPort();

  std::uint16_t number() const { return number_; }
  std::string text() const { return std::to_string(number_); }

 private:
  std::uint16_t number_ = 0;
  int lock_ = -1;
};

/// Another program's server, with a port and a working directory of its own.
///
/// Threads: start it from the main one. The kernel kills the server when the thread that started it
/// ends, so that not even a crash leaves it behind.
class ServerProcess {
 public:
  ServerProcess();
  ServerProcess(const ServerProcess&) = delete;
  ~ServerProcess();

  const ReservedPort& port() const { return port_; }

  /// Puts a file in the working directory.
  void write(const std::string& name, std::string_view content) const;

  /// Returns once the port takes connections. Throws if the program is neither on the path nor in
  /// /usr/sbin, or if it exits.
  void start(const std::string& program, std::vector<std::string> arguments);

 private:
  ReservedPort port_;
  std::filesystem::path directory_;
  pid_t pid_ = 0;
};

}  // namespace gyre::testing
