#include "server/auth/ban_store.hpp"

#include <string>
#include <utility>

#include "server/runtime/log.hpp"

namespace gyre {

BanStore::BanStore(Loop& loop, const Bans& bans, std::filesystem::path path)
    : loop_{loop}, bans_{bans}, file_{std::move(path), loop.clock()} {}

Async<EngineResult<Done>> BanStore::load(Listener listener) {
  listener_ = std::move(listener);
  auto checking = worker_.run(loop_, [this] { return file_.check(); });
  if (EngineResult<Done> checked = co_await checking; !checked) co_return checked;
  for (;;) {
    auto reading = read_page();
    const EngineResult<std::size_t> count = co_await reading;
    if (!count) co_return count.error();
    if (*count < BanFile::kPageSize) break;
  }
  running_ = run();
  co_return Done{};
}

void BanStore::save(Ban ban) {
  if (unwritten_.size() == kMaxUnwritten) {
    unwritten_.clear();
    rewrite_after_.emplace();
  }
  unwritten_.push_back(std::move(ban));
  alarm_.wake();
}

Future<EngineResult<Done>> BanStore::flush() {
  Future<EngineResult<Done>> future{loop_};
  waiters_.push_back({round_ + 1, loop_.now() + kFlushTimeout, future.completion()});
  if (!timeout_.pending()) loop_.schedule(timeout_, waiters_.front().deadline);
  alarm_.wake();
  return future;
}

Async<> BanStore::drain() {
  auto flushing = flush();
  static_cast<void>(co_await flushing);
  auto idling = worker_.run(loop_, [] { return Done{}; });
  co_return co_await idling;
}

Async<> BanStore::run() {
  for (TimePoint next_poll = loop_.now() + kPollInterval;;) {
    if (unwritten_.empty() && waiters_.empty()) co_await alarm_.sleep_until(next_poll);

    ++round_;
    auto writing = write_changes();
    const EngineResult<Done> written = co_await writing;
    if (!written && !writes_fail_) {
      log::error("bans cannot be saved", {{"error", written.error().message},
                                          {"remedy", "set bans.file to a writable place"}});
    } else if (written && writes_fail_) {
      log::info("bans are saved again");
    }
    writes_fail_ = !written;
    while (!waiters_.empty() && waiters_.front().round <= round_) complete_first_waiter(written);

    if (loop_.now() < next_poll) continue;
    auto polling = poll();
    const bool more = co_await polling;
    if (!more) next_poll = loop_.now() + kPollInterval;
  }
}

Async<EngineResult<Done>> BanStore::write_changes() {
  if (!unwritten_.empty()) {
    auto writing = write(std::exchange(unwritten_, {}));
    if (EngineResult<Done> written = co_await writing; !written) {
      rewrite_after_.emplace();
      co_return written;
    }
  }
  while (rewrite_after_) {
    const Ban::Target after = *std::exchange(rewrite_after_, std::nullopt);
    std::vector<Ban> page = bans_.list(after, BanFile::kPageSize);
    if (page.empty()) break;
    rewrite_after_ = page.back().target;  // Before the wait, during which save() may move it back.
    auto writing = write(std::move(page));
    if (EngineResult<Done> written = co_await writing; !written) {
      if (after < rewrite_after_) rewrite_after_ = after;
      co_return written;
    }
  }
  co_return Done{};
}

Future<EngineResult<Done>> BanStore::write(std::vector<Ban> bans) {
  return worker_.run(loop_, [this, batch = std::move(bans)] { return file_.write(batch); });
}

// Returns how many entries it has given to the listener.
Async<EngineResult<std::size_t>> BanStore::read_page() {
  auto reading = worker_.run(loop_, [this] { return file_.read_new(); });
  const EngineResult<std::vector<Ban>> page = co_await reading;
  if (!page) co_return page.error();
  listener_(*page);
  co_return page->size();
}

// One bounded step of reading and one of pruning. True if the next should follow at once.
Async<bool> BanStore::poll() {
  auto reading = read_page();
  const EngineResult<std::size_t> count = co_await reading;
  if (!count && !reads_fail_) {
    log::error("saved bans cannot be read", {{"error", count.error().message}});
  }
  reads_fail_ = !count;
  if (!count) co_return false;

  // A failure to prune is not reported: it loses nothing, and the next write meets its cause.
  auto pruning = worker_.run(loop_, [this] { return file_.prune(); });
  const EngineResult<bool> pruned = co_await pruning;
  co_return *count == BanFile::kPageSize || (pruned && *pruned);
}

void BanStore::complete_first_waiter(const EngineResult<Done>& result) {
  const Waiter waiter = std::move(waiters_.front());
  waiters_.pop_front();
  waiter.done(result);
}

void BanStore::time_out_waiters() {
  const EngineError error{"the file of bans has not been written within " +
                          std::to_string(kFlushTimeout.count()) + " s: its disk is slow"};
  while (!waiters_.empty() && waiters_.front().deadline <= loop_.now())
    complete_first_waiter(error);
  if (!waiters_.empty()) loop_.schedule(timeout_, waiters_.front().deadline);
}

}  // namespace gyre
