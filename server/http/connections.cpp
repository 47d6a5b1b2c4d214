#include "server/http/connections.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

namespace gyre {
namespace {

class LingeringConnection final : public Connection, private Socket::Listener {
 public:
  LingeringConnection(Connections& owner, Loop& loop, std::unique_ptr<Socket> socket)
      : Connection{owner, loop},
        socket_{std::move(socket)},
        final_deadline_{loop.now() + Connections::kMaxLingerTime} {
    socket_->set_listener(*this);
    socket_->finish_writing();
    owner.budget().make_evictable(loop, ConnectionBudget::Kind::closing, claim_);
    await_input();
  }

  void shut_down() override { final_deadline_ = next_deadline(); }

 private:
  void on_readable() override { home().dispatch(Work::close, discard_); }
  void on_writable() override {}

  TimePoint next_deadline() const {
    return std::min(final_deadline_, home().now() + Connections::kLingerTimeout);
  }

  void await_input() {
    socket_->await_readable();
    home().schedule(deadline_, next_deadline());
  }

  void discard() {
    std::array<char, 16384> discarded;
    socket_->read(discarded) && home().now() < final_deadline_ ? await_input() : destroy_later();
  }

  std::unique_ptr<Socket> socket_;
  TimePoint final_deadline_;
  Timer discard_{Waker::to<&LingeringConnection::discard>(*this)};
  Timer deadline_{Waker::to<&LingeringConnection::destroy_later>(*this)};
  EvictingQuota::Claim claim_{Waker::to<&LingeringConnection::destroy_later>(*this)};
};

}  // namespace

void Connection::destroy_later() {
  if (!destroy_pending()) loop_.enqueue(Work::close, destroy_job_.get<&Connection::destroy>(*this));
}

void Connection::destroy() {
  if (is_tearing_down()) return destroy_later();
  owner_.destroy(*this);
}

void Connections::adopt(std::unique_ptr<Connection> connection) {
  PerLoop& state = per_loop_[connection->loop_.index()];
  connection->index_ = state.all.size();
  state.all.push_back(std::move(connection));
  Connection& added = *state.all.back();
  if (added.is_client()) budget_.add_client();
  if (state.stopping || (state.drain && added.is_client())) return added.shut_down();
  if (added.is_client()) state.swap_positions(added.index_, state.active_clients++);
}

void Connections::linger(Loop& loop, std::unique_ptr<Socket> socket) {
  adopt(std::make_unique<LingeringConnection>(*this, loop, std::move(socket)));
}

void Connections::drain(LoopGroup& loops, Duration period, Task done) {
  const auto busy = std::make_shared<std::atomic<std::size_t>>(loops.size());
  const Task one_done = [busy, all_done = std::move(done)] {
    if (--*busy == 0) all_done();
  };
  const TimePoint start = loops.clock().now();
  for (std::size_t i = 0; i < loops.size(); ++i) {
    // Each loop starts at a different offset, so that their clients do not all leave at once.
    const double phase = static_cast<double>(i + 1) / static_cast<double>(loops.size());
    loops[i].post([&state = per_loop_[i], &loop = loops[i], start, period, phase, one_done] {
      state.begin_drain(loop, start, period, phase, one_done);
    });
  }
}

void Connections::PerLoop::begin_drain(Loop& loop, TimePoint start, Duration period, double phase,
                                       Task done) {
  const Duration step =
      period / std::max<Duration::rep>(static_cast<Duration::rep>(active_clients), 1);
  const TimePoint first = start + std::chrono::duration_cast<Duration>(step * phase);
  drain.emplace(Drain{loop, first, step, std::move(done)});
  shut_down_due_clients();
}

void Connections::PerLoop::shut_down_due_clients() {
  for (const TimePoint now = drain->loop.now(); active_clients > 0 && drain->next <= now;) {
    drain->next += drain->step;
    all[--active_clients]->shut_down();
    if (active_clients > 0 && drain->loop.slice_is_over()) {
      return drain->loop.enqueue(Work::order, drain_timer);
    }
  }
  if (active_clients > 0) return drain->loop.schedule(drain_timer, drain->next);
  drain_timer.cancel();
  drain->done();
}

void Connections::PerLoop::swap_positions(std::size_t one, std::size_t other) {
  std::swap(all[one], all[other]);
  all[one]->index_ = one;
  all[other]->index_ = other;
}

// This is not split into time slices. No client is left to be served in between, and the clients
// that were not reached yet would be sent the leave events of all the earlier ones.
void Connections::shut_down(Loop& loop, Task done) {
  PerLoop& state = per_loop_[loop.index()];
  state.stopping = true;
  if (state.all.empty()) return done();
  state.on_empty = std::move(done);
  // NOLINTNEXTLINE(modernize-loop-convert): shutting one down may add another.
  for (std::size_t i = 0, count = state.all.size(); i < count; ++i) state.all[i]->shut_down();
}

void Connections::destroy(Connection& connection) {
  PerLoop& state = per_loop_[connection.loop_.index()];
  if (connection.is_client()) budget_.remove_client();
  if (connection.index_ < state.active_clients) {
    state.swap_positions(connection.index_, --state.active_clients);
    if (state.active_clients == 0 && state.drain) state.shut_down_due_clients();
  }
  state.swap_positions(connection.index_, state.all.size() - 1);
  state.all.pop_back();
  if (state.all.empty() && state.on_empty) std::exchange(state.on_empty, {})();
}

}  // namespace gyre
