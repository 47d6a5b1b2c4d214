#include "server/runtime/loop_threads.hpp"

#include <pthread.h>

#include <algorithm>
#include <future>
#include <string>

#include "server/runtime/asio_reactor.hpp"

namespace gyre {

LoopThreads::LoopThreads(const Clock& clock, std::size_t count) : loops_{clock} {
  while (loops_.size() < count) loops_.add(*reactors_.emplace_back(make_asio_reactor()));
}

void LoopThreads::start() {
  for (std::size_t i = 0; i < loops_.size(); ++i) {
    threads_.emplace_back(&Loop::run, &loops_[i]);
    pthread_setname_np(threads_.back().native_handle(), ("gyre-" + std::to_string(i)).c_str());
  }
}

bool LoopThreads::run_on_each(const std::function<void(Loop&, Task)>& job, TimePoint deadline) {
  std::vector<std::future<void>> ends;
  for (std::size_t i = 0; i < loops_.size(); ++i) {
    const auto end = std::make_shared<std::promise<void>>();
    ends.push_back(end->get_future());
    loops_[i].post([job, end, &loop = loops_[i]] { job(loop, [end] { end->set_value(); }); });
  }
  return std::ranges::all_of(ends, [&](const std::future<void>& end) {
    return end.wait_until(deadline) == std::future_status::ready;
  });
}

void LoopThreads::stop() {
  if (threads_.empty()) return;
  for (std::size_t i = 0; i < threads_.size(); ++i) loops_[i].stop();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();

  for (bool busy = true; std::exchange(busy, false);) {
    for (std::size_t i = 0; i < loops_.size(); ++i) {
      if (loops_[i].idle()) continue;
      loops_[i].turn();
      busy = true;
    }
  }
}

}  // namespace gyre
