#include "bench/queues/crew.hpp"

#include <utility>

namespace gyre::bench {

Crew::Crew(int size, std::function<void(int)> job) : job_{std::move(job)} {
  for (int index = 0; index < size; ++index) members_.emplace_back([this, index] { serve(index); });
}

Crew::~Crew() {
  const std::lock_guard lock{mutex_};
  dismissed_ = true;
  started_.notify_all();
}

void Crew::run() {
  std::unique_lock lock{mutex_};
  working_ = members_.size();
  ++shift_;
  started_.notify_all();
  finished_.wait(lock, [&] { return working_ == 0; });
}

void Crew::serve(int index) {
  std::unique_lock lock{mutex_};
  for (std::uint64_t done = 0;; ++done) {
    started_.wait(lock, [&] { return dismissed_ || shift_ > done; });
    if (dismissed_) return;
    lock.unlock();
    job_(index);
    lock.lock();
    if (--working_ == 0) finished_.notify_one();
  }
}

}  // namespace gyre::bench
