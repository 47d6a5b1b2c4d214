#include "server/engine/sqlite/store.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <tuple>

#include "server/engine/sqlite/file.hpp"
#include "server/engine/sqlite/series.hpp"

namespace gyre::sqlite {

Store::Store(const std::string& path, const Clock& clock, const BrokerListener& listener)
    : clock_{clock}, listener_{listener}, file_{open_file(path)} {
  // This empty write records the run. If the disk is full, the first successful write does, and
  // reads still work.
  std::ignore = write([] {});
  commits_ = 0;
}

Store::Failure Store::write(const std::function<void()>& work) {
  if (!attempt(true, work)) return std::nullopt;
  // The log may have had no room to grow. After a checkpoint it is reused from its start.
  database_.try_checkpoint();
  return attempt(true, work);
}

Store::Failure Store::read(const std::function<void()>& work) { return attempt(false, work); }

Store::Failure Store::sweep(bool& more) {
  const auto is_in_use = [this](std::string_view channel, bool of_earlier_run) {
    return (of_earlier_run && clock_.now() < empty_streams_kept_until_) ||
           listener_.has_subscribers(channel);
  };
  Failure failure = write([&] {
    more = streams_.sweep({.rows = sweep_budget_}, is_in_use);
    more |= maps_.sweep({.rows = sweep_budget_}, is_in_use);
    more |= records_.sweep({.rows = sweep_budget_});
  });
  // Deleting needs room in the log, and on a full disk only a small step may fit.
  if (failure) more = sweep_budget_ > 1;
  sweep_budget_ = std::clamp(failure ? sweep_budget_ / 2 : sweep_budget_ * 2, 1, kSweepBudget);
  return failure;
}

Store::Failure Store::test_write() {
  constexpr std::size_t kBytes = 64 << 10;
  // This record has already expired, so nobody reads it and the next sweep deletes it.
  const RecordStore::Record filler{.value = std::string(kBytes, '.'), .expire_at = 1};
  return write([&] { records_.put(filler, RecordStore::IfPresent::replace); });
}

Store::Failure Store::attempt(bool writable, const std::function<void()>& work) {
  transaction_ = {writable, origin_ms_ + steady_ms(), clock_.unix_seconds()};
  Failure failure;
  try {
    const metrics::Stopwatch stopwatch;
    const std::int64_t changes = database_.total_changes();
    (writable ? begin_write_ : begin_read_).run();
    if (writable && !run_is_recorded_) epochs_.record_run();
    work();
    streams_.flush();
    const bool changed = database_.total_changes() != changes;
    commit(changed);
    run_is_recorded_ |= writable;
    if (changed) stopwatch.record(series::commit_time);
    streams_.on_commit();
  } catch (const Error& error) {
    failure = error.what();
    database_.roll_back();
    streams_.on_rollback();
  }
  return failure;
}

// Reserves the file's space before the log gets the pages. Otherwise a full disk could leave a log
// that cannot be checkpointed, and then not even a deletion could be written.
void Store::commit(bool changed) {
  const std::int64_t pages = changed ? database_.integer("PRAGMA page_count") : pages_;
  if (pages > pages_) database_.reserve(pages * page_bytes_);
  commit_.run();
  pages_ = pages;
  if (changed) ++commits_;
}

std::int64_t Store::steady_ms() const {
  return std::chrono::floor<std::chrono::milliseconds>(clock_.now().time_since_epoch()).count();
}

}  // namespace gyre::sqlite
