#include "bench/load/poller.hpp"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace gyre::load {

Poller::Poller() : epoll_{epoll_create1(EPOLL_CLOEXEC)} {
  if (epoll_ < 0) throw std::system_error{errno, std::system_category(), "epoll_create1"};
}

Poller::~Poller() { close(epoll_); }

void Poller::add(int descriptor, Watcher& watcher, std::uint32_t events) {
  control(EPOLL_CTL_ADD, descriptor, watcher, events);
}

void Poller::change(int descriptor, Watcher& watcher, std::uint32_t events) {
  control(EPOLL_CTL_MOD, descriptor, watcher, events);
}

void Poller::add(Poller& inner) { add(inner.epoll_, inner, EPOLLIN); }

std::size_t Poller::poll(Duration timeout) {
  const auto nanoseconds = std::max(timeout, Duration{}).count();
  const timespec wait{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  std::array<epoll_event, max_events> events;
  const int count = epoll_pwait2(epoll_, events.data(), max_events, &wait, nullptr);
  if (count < 0 && errno == EINTR) return 0;
  if (count < 0) {
    throw std::system_error{errno, std::system_category(), "epoll_pwait2, which needs Linux 5.11"};
  }
  for (int i = 0; i < count; ++i) {
    static_cast<Watcher*>(events[i].data.ptr)->on_ready(events[i].events);
  }
  return static_cast<std::size_t>(count);
}

void Poller::control(int operation, int descriptor, Watcher& watcher, std::uint32_t events) {
  epoll_event event{.events = events, .data = {.ptr = &watcher}};
  if (epoll_ctl(epoll_, operation, descriptor, &event) < 0) {
    throw std::system_error{errno, std::system_category(), "epoll_ctl"};
  }
}

}  // namespace gyre::load
