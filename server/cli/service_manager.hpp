#pragma once

#include <string>
#include <string_view>

#include "server/runtime/clock.hpp"

namespace gyre {

/// Tells systemd, or whoever set NOTIFY_SOCKET, what the server is doing, as sd_notify(3) would.
/// Without that variable it does nothing. A notice that is not taken within a second is logged and
/// given up.
///
/// Threads: one.
class ServiceManager {
 public:
  ServiceManager();
  ServiceManager(const ServiceManager&) = delete;
  ServiceManager& operator=(const ServiceManager&) = delete;
  ~ServiceManager();

  /// Also ends a reload. `status` is one line for `systemctl status`.
  void ready(std::string_view status) const;
  void reloading() const;
  /// Asks not to be killed for `at_most`. This is the last notice: any later one is dropped.
  void stopping(Duration at_most);

 private:
  void send(const std::string& notice) const;

  std::string address_;  // Empty: nobody is to be told.
  int socket_ = -1;
};

}  // namespace gyre
