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
  for (Loop& loop : loops_) {
    const std::string name = "gyre-" + std::to_string(loop.index());
    pthread_setname_np(threads_.emplace_back(&Loop::run, &loop).native_handle(), name.c_str());
  }
}

bool LoopThreads::run_on_each(const std::function<void(Loop&, Task)>& job, TimePoint deadline) {
  std::vector<std::future<void>> ends;
  for (Loop& loop : loops_) {
    const auto end = std::make_shared<std::promise<void>>();
    ends.push_back(end->get_future());
    loop.post([job, end, &loop] { job(loop, [end] { end->set_value(); }); });
  }
  return std::ranges::all_of(ends, [&](const std::future<void>& end) {
    return end.wait_until(deadline) == std::future_status::ready;
  });
}

void LoopThreads::stop() {
  if (threads_.empty()) return;
  for (Loop& loop : loops_) loop.stop();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();

  for (bool busy = true; std::exchange(busy, false);) {
    for (Loop& loop : loops_) {
      if (loop.idle()) continue;
      loop.turn();
      busy = true;
    }
  }
}

}  // namespace gyre
