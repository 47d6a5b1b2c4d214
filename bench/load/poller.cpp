#include "bench/load/poller.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace gyre::load {
namespace {

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error{errno, std::system_category(), call};
  return result;
}

}  // namespace

Poller::Poller()
    : epoll_{checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")},
      timer_{checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd_create")} {
  control(EPOLL_CTL_ADD, timer_, nullptr, EPOLLIN);
}

Poller::~Poller() {
  close(timer_);
  close(epoll_);
}

void Poller::add(int descriptor, Watcher& watcher, std::uint32_t events) {
  control(EPOLL_CTL_ADD, descriptor, &watcher, events);
}

void Poller::change(int descriptor, Watcher& watcher, std::uint32_t events) {
  control(EPOLL_CTL_MOD, descriptor, &watcher, events);
}

void Poller::add(Poller& inner) { add(inner.epoll_, inner, EPOLLIN); }

std::size_t Poller::poll_until(Time deadline) {
  // The timer is never read: it stays ready from its deadline until it is given another.
  if (deadline != deadline_) {
    deadline_ = deadline;
    const auto nanoseconds = deadline.time_since_epoch().count();
    const itimerspec when{.it_value = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000}};
    checked(timerfd_settime(timer_, TFD_TIMER_ABSTIME, &when, nullptr), "timerfd_settime");
  }
  return serve(-1);
}

std::size_t Poller::serve(int timeout_ms) {
  std::array<epoll_event, max_events> events;
  const int count = epoll_wait(epoll_, events.data(), max_events, timeout_ms);
  if (count < 0 && errno == EINTR) return 0;
  checked(count, "epoll_wait");
  for (int i = 0; i < count; ++i) {
    if (auto* watcher = static_cast<Watcher*>(events[i].data.ptr))
      watcher->on_ready(events[i].events);
  }
  return static_cast<std::size_t>(count);
}

void Poller::control(int operation, int descriptor, Watcher* watcher, std::uint32_t events) {
  epoll_event event{.events = events, .data = {.ptr = watcher}};
  checked(epoll_ctl(epoll_, operation, descriptor, &event), "epoll_ctl");
}

}  // namespace gyre::load
