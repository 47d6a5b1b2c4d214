#include "bench/queues/thread_group.hpp"

#include <utility>

namespace gyre::bench {

ThreadGroup::ThreadGroup(int size, std::function<void(int)> job) : job_{std::move(job)} {
  for (int index = 0; index < size; ++index) threads_.emplace_back([this, index] { serve(index); });
}

ThreadGroup::~ThreadGroup() {
  const std::lock_guard lock{mutex_};
  stopping_ = true;
  started_.notify_all();
}

void ThreadGroup::run() {
  std::unique_lock lock{mutex_};
  working_ = threads_.size();
  ++run_count_;
  started_.notify_all();
  finished_.wait(lock, [&] { return working_ == 0; });
}

void ThreadGroup::serve(int index) {
  std::unique_lock lock{mutex_};
  for (std::uint64_t done = 0;; ++done) {
    started_.wait(lock, [&] { return stopping_ || run_count_ > done; });
    if (stopping_) return;
    lock.unlock();
    job_(index);
    lock.lock();
    if (--working_ == 0) finished_.notify_one();
  }
}

}  // namespace gyre::bench
