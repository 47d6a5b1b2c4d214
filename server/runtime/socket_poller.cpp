#include "server/runtime/socket_poller.hpp"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <system_error>

namespace gyre {

SocketPoller::SocketPoller() : epoll_{::epoll_create1(EPOLL_CLOEXEC)} {
  if (epoll_ < 0) throw std::system_error{errno, std::generic_category(), "epoll_create1"};
}

SocketPoller::~SocketPoller() { ::close(epoll_); }

bool SocketPoller::add(int socket, Entry& entry) const {
  return control(EPOLL_CTL_ADD, socket, entry, 0);
}

// Changing an entry allocates nothing, so it cannot fail.
void SocketPoller::watch_output(int socket, Entry& entry) const {
  control(EPOLL_CTL_MOD, socket, entry, EPOLLOUT);
}

void SocketPoller::remove(int socket) const { ::epoll_ctl(epoll_, EPOLL_CTL_DEL, socket, nullptr); }

bool SocketPoller::control(int operation, int socket, Entry& entry,
                           std::uint32_t more_events) const {
  epoll_event watched{.events = EPOLLET | EPOLLIN | EPOLLPRI | EPOLLRDHUP | more_events,
                      .data = {.ptr = &entry}};
  return ::epoll_ctl(epoll_, operation, socket, &watched) == 0;
}

int SocketPoller::fetch() {
  std::array<epoll_event, 128> events;
  const int count = std::max(::epoll_wait(epoll_, events.data(), events.size(), 0), 0);
  for (const epoll_event& event : std::span{events}.first(static_cast<std::size_t>(count))) {
    Entry& entry = *static_cast<Entry*>(event.data.ptr);
    entry.events |= event.events;
    make_ready(entry);
  }
  return count;
}

}  // namespace gyre
