#include "server/cli/signals.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace gyre {
namespace {

int descriptor_or_throw(int descriptor) {
  if (descriptor >= 0) return descriptor;
  throw std::system_error{errno, std::generic_category(), "cannot wait for signals"};
}

// Blocks them in this thread and in those it starts, so that only the descriptor sees them.
int take_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

}  // namespace

Signals::Signals()
    : signals_{descriptor_or_throw(take_signals())},
      wakes_{descriptor_or_throw(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC))} {}

Signals::~Signals() {
  ::close(signals_);
  ::close(wakes_);
}

Signals::Event Signals::wait() const {
  for (;;) {
    if (eventfd_t count = 0; eventfd_read(wakes_, &count) == 0) return Event::woken;
    if (signalfd_siginfo signal{}; ::read(signals_, &signal, sizeof signal) > 0) {
      return signal.ssi_signo == SIGHUP ? Event::reload : Event::stop;
    }
    std::array<pollfd, 2> both{{{signals_, POLLIN, 0}, {wakes_, POLLIN, 0}}};
    ::poll(both.data(), both.size(), -1);
  }
}

void Signals::wake() const { eventfd_write(wakes_, 1); }

}  // namespace gyre
