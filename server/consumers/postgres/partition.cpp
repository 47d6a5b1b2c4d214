#include "server/consumers/postgres/partition.hpp"

#include <algorithm>
#include <chrono>
#include <span>
#include <utility>

namespace gyre::consumers::postgres {
namespace {

// The pause before asking again for a lock doubles from the first to the second.
constexpr Duration kFirstLockPause = std::chrono::milliseconds{1};
constexpr Duration kLongestLockPause = std::chrono::milliseconds{100};

/// A view's rows have no identity that is good for an idempotency key, but their content will do
/// for the short time between two rounds.
std::string progress_key(const Message& message) {
  if (!message.identity.empty()) return message.identity;
  return identity_of({message.position, message.method, message.body});
}

}  // namespace

Async<> Partition::stop() {
  is_stopping_ = true;
  if (has_rows_under_way_) co_await working_;
  poll_alarm_ = nullptr;
  working_ = {};
  co_return Done{};
}

void Partition::notify() {
  is_notified_ = true;
  if (poll_alarm_ != nullptr) poll_alarm_->wake();
}

Async<> Partition::work() {
  const config::PostgresConsumer& config = parts_.consumer.config().postgresql;
  Loop& loop = parts_.consumer.loop();
  Duration lock_pause = kFirstLockPause;
  Alarm alarm{loop};
  for (;;) {
    const SourceResult<Outcome> result = co_await take_rounds();
    has_rows_under_way_ = false;
    if (!result) {
      parts_.consumer.count_error();
      parts_.consumer.set_down(result.error().message);
      set_failing(true);
    }
    if (is_stopping_) co_return Done{};
    const Outcome outcome = result ? *result : Outcome::failed;
    if (result) may_have_rows_ = outcome != Outcome::drained;
    if (outcome != Outcome::locked) lock_pause = kFirstLockPause;

    if (outcome == Outcome::failed) {
      co_await alarm.sleep_until(loop.now() + backoff(++failures_));
    } else if (outcome == Outcome::locked && !config.use_try_lock) {
      co_await alarm.sleep_until(loop.now() + lock_pause);
      lock_pause = std::min(2 * lock_pause, kLongestLockPause);
    } else if (outcome != Outcome::has_more && !is_notified_) {
      poll_alarm_ = &alarm;
      co_await alarm.sleep_until(loop.now() + config.partition_poll_interval);
      poll_alarm_ = nullptr;
    }
  }
}

Async<SourceResult<Partition::Outcome>> Partition::take_rounds() {
  auto acquiring = parts_.pool.acquire();
  const SourceResult<Pool::Lease> lease = co_await acquiring;
  if (!lease) co_return lease.error();
  Connection& connection = lease->connection();
  Loop& loop = parts_.consumer.loop();

  is_notified_ = false;
  auto beginning = parts_.table.begin(connection, number_);
  SourceResult<Round> round = co_await beginning;
  while (round && !is_stopping_) {
    may_have_rows_ = may_have_rows_ || !round->messages.empty();
    has_rows_under_way_ = !round->messages.empty();
    restore_progress(*round);
    // No row starts so late that PostgreSQL might have given the lock to another node.
    auto running =
        parts_.consumer.run(round->messages, loop.now() + parts_.options.idle_timeout() / 3);
    const std::size_t finished = co_await running;
    const bool has_failed = finished < round->messages.size();
    const bool begins_next = !has_failed && finished > 0 && (round->is_full || is_notified_) &&
                             !is_stopping_ && !parts_.pool.has_waiters();
    if (begins_next) is_notified_ = false;

    auto committing = parts_.table.commit(connection, number_,
                                          std::span{round->ids}.first(finished), begins_next);
    SourceResult<Round> next = co_await committing;
    if (round->has_lock) forget_progress(*round);
    if (has_failed || !next) save_progress(*round);
    if (!next) co_return next.error();
    set_failing(false);
    if (finished > 0 || (round->has_lock && !has_failed)) failures_ = 0;

    if (has_failed) co_return Outcome::failed;
    if (!round->has_lock) co_return Outcome::locked;
    if (!begins_next) co_return round->is_full ? Outcome::has_more : Outcome::drained;
    round = std::move(next);
  }
  if (!round) co_return round.error();
  co_return Outcome::has_more;
}

void Partition::restore_progress(Round& round) {
  if (progress_.empty()) return;
  for (std::size_t row = 0; row < round.ids.size(); ++row) {
    Message& message = round.messages[row];
    const auto saved = progress_.find(round.ids[row]);
    if (saved != progress_.end() && saved->second.identity == progress_key(message)) {
      message.progress = saved->second.progress;
    }
  }
}

void Partition::save_progress(const Round& round) {
  for (std::size_t row = 0; row < round.ids.size(); ++row) {
    const Message& message = round.messages[row];
    progress_[round.ids[row]] = {progress_key(message), message.progress};
  }
}

// A round may end earlier than the one that failed, and the rows after its end are yet to come.
void Partition::forget_progress(const Round& round) {
  progress_.erase(progress_.begin(),
                  round.is_full ? progress_.upper_bound(round.ids.back()) : progress_.end());
}

void Partition::set_failing(bool is_failing) {
  if (std::exchange(is_failing_, is_failing) == is_failing) return;
  is_failing ? ++parts_.failing_partitions : --parts_.failing_partitions;
  if (parts_.failing_partitions == 0) parts_.consumer.set_up();
}

}  // namespace gyre::consumers::postgres
