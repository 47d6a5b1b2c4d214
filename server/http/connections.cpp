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
        latest_end_{loop.now() + Connections::kMaxLingerTime} {
    socket_->set_listener(*this);
    socket_->finish_writing();
    owner.budget().list_socket(loop, ConnectionBudget::Kind::closing, claim_);
    discard();
  }

  void shut_down() override { latest_end_ = next_deadline(); }

 private:
  void on_read(std::size_t size) override {
    size == 0 ? destroy_later() : home().dispatch(Work::close, discard_);
  }
  void on_writable() override {}

  TimePoint next_deadline() const {
    return std::min(latest_end_, home().now() + Connections::kLingerTimeout);
  }

  void discard() {
    if (home().now() >= latest_end_) return destroy_later();
    socket_->read(discarded_);
    home().schedule(deadline_, next_deadline());
  }

  std::array<char, 2048> discarded_;
  std::unique_ptr<Socket> socket_;
  TimePoint latest_end_;
  Timer discard_{Waker::to<&LingeringConnection::discard>(*this)};
  Timer deadline_{Waker::to<&LingeringConnection::destroy_later>(*this)};
  EvictingQuota::Claim claim_{Waker::to<&LingeringConnection::destroy_later>(*this)};
};

}  // namespace

void Connection::destroy_later() {
  if (!destroy_pending()) loop_.enqueue(Work::close, end_);
}

void Connection::destroy() {
  if (is_tearing_down()) return loop_.enqueue(Work::close, end_);
  owner_.destroy(*this);
}

void Connections::adopt(std::unique_ptr<Connection> connection) {
  Local& local = locals_[connection->loop_.index()];
  connection->index_ = local.all.size();
  local.all.push_back(std::move(connection));
  Connection& newcomer = *local.all.back();
  if (newcomer.is_client()) budget_.add_client();
  if (local.stopping || (local.drain && newcomer.is_client())) return newcomer.shut_down();
  if (newcomer.is_client()) local.swap_places(newcomer.index_, local.undismissed++);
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
    // The loops are out of step with each other, or their clients would go in volleys.
    const double phase = static_cast<double>(i + 1) / static_cast<double>(loops.size());
    loops[i].post([&local = locals_[i], &loop = loops[i], start, period, phase, one_done] {
      local.begin_drain(loop, start, period, phase, one_done);
    });
  }
}

void Connections::Local::begin_drain(Loop& loop, TimePoint start, Duration period, double phase,
                                     Task done) {
  const Duration step =
      period / std::max<Duration::rep>(static_cast<Duration::rep>(undismissed), 1);
  const TimePoint first = start + std::chrono::duration_cast<Duration>(step * phase);
  drain.emplace(Drain{loop, first, step, std::move(done)});
  dismiss_due();
}

void Connections::Local::dismiss_due() {
  for (const TimePoint now = drain->loop.now(); undismissed > 0 && drain->next <= now;) {
    drain->next += drain->step;
    all[--undismissed]->shut_down();
    if (undismissed > 0 && drain->loop.slice_is_over()) {
      return drain->loop.enqueue(Work::order, next_dismissal);
    }
  }
  if (undismissed > 0) return drain->loop.schedule(next_dismissal, drain->next);
  next_dismissal.cancel();
  drain->done();
}

void Connections::Local::swap_places(std::size_t one, std::size_t other) {
  std::swap(all[one], all[other]);
  all[one]->index_ = one;
  all[other]->index_ = other;
}

// This takes no time slices. No client is left to be served in between, and those not yet reached
// would be sent the leaves of all who went before them.
void Connections::shut_down(Loop& loop, Task done) {
  Local& local = locals_[loop.index()];
  local.stopping = true;
  if (local.all.empty()) return done();
  local.on_empty = std::move(done);
  // NOLINTNEXTLINE(modernize-loop-convert): shutting one down may add another.
  for (std::size_t i = 0, count = local.all.size(); i < count; ++i) local.all[i]->shut_down();
}

void Connections::destroy(Connection& connection) {
  Local& local = locals_[connection.loop_.index()];
  if (connection.is_client()) budget_.remove_client();
  if (connection.index_ < local.undismissed) {
    local.swap_places(connection.index_, --local.undismissed);
    if (local.undismissed == 0 && local.drain) local.dismiss_due();
  }
  local.swap_places(connection.index_, local.all.size() - 1);
  local.all.pop_back();
  if (local.all.empty() && local.on_empty) std::exchange(local.on_empty, {})();
}

}  // namespace gyre
