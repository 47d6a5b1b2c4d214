#include "server/cli/service_manager.hpp"

#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <system_error>

#include "server/runtime/log.hpp"

namespace gyre {
namespace {

std::string in_microseconds(Duration duration) {
  return std::to_string(duration / std::chrono::microseconds{1});
}

void complain_of_notice(std::string_view cause) {
  log::warn("cannot notify the service manager", {{"error", cause}});
}

}  // namespace

ServiceManager::ServiceManager() {
  const char* variable = std::getenv("NOTIFY_SOCKET");
  const std::string_view name = variable != nullptr ? variable : "";
  if (name.empty()) return;
  if ((name[0] != '/' && name[0] != '@') || name.size() >= sizeof(sockaddr_un::sun_path)) {
    complain_of_notice("NOTIFY_SOCKET is neither a socket's absolute path nor @ and its name");
    return;
  }
  socket_ = ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (socket_ < 0) {
    complain_of_notice(std::generic_category().message(errno));
    return;
  }
  const timeval patience{.tv_sec = 1};
  ::setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  address_ = name;
  if (address_[0] == '@') address_[0] = '\0';  // The abstract namespace.
}

ServiceManager::~ServiceManager() {
  if (socket_ >= 0) ::close(socket_);
}

void ServiceManager::ready(std::string_view status) const {
  send("READY=1\nSTATUS=" + std::string{status});
}

void ServiceManager::reloading() const {
  // On Linux the steady clock is CLOCK_MONOTONIC.
  send("RELOADING=1\nMONOTONIC_USEC=" + in_microseconds(SystemClock{}.now().time_since_epoch()));
}

void ServiceManager::stopping(Duration at_most) {
  send("STOPPING=1\nSTATUS=Shutting down\nEXTEND_TIMEOUT_USEC=" + in_microseconds(at_most));
  address_.clear();
}

void ServiceManager::send(const std::string& notice) const {
  if (address_.empty()) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) +
                                           address_.copy(address.sun_path, address_.size()));
  if (::sendto(socket_, notice.data(), notice.size(), MSG_NOSIGNAL,
               reinterpret_cast<const sockaddr*>(&address), size) < 0) {
    complain_of_notice(std::generic_category().message(errno));
  }
}

}  // namespace gyre
