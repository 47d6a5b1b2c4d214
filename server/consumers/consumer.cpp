#include "server/consumers/consumer.hpp"

#include <algorithm>
#include <chrono>

#include "server/consumers/attempt.hpp"
#include "server/consumers/metrics.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/runtime/random.hpp"

namespace gyre::consumers {

Duration backoff(std::size_t failures) {
  const std::chrono::milliseconds unit{10 + random_number() % 10};
  return std::min<Duration>(unit * (1 << std::min<std::size_t>(failures, 10)),
                            std::chrono::seconds{5});
}

Consumer::Consumer(const config::Consumer& config, const ApiContext& node, Loop& loop)
    : config_{config}, node_{node}, loop_{loop} {
  for (const auto* counter : {&processed_messages, &dropped_messages, &failed_attempts}) {
    counter->show(name());
  }
  source_up.at(name()).set(0);
  set_lag(0);
}

const std::string& Consumer::node_id() const { return node_.node_id; }

std::size_t Consumer::max_body_bytes() const { return consumers::max_body_bytes(node_); }

Async<std::size_t> Consumer::run(std::span<Message> messages, TimePoint deadline) {
  Attempt attempt{config_, node_, loop_, deadline};
  co_await attempt.run(messages);
  const auto is_finished = [](const Message& message) { return message.progress.is_finished; };
  co_return static_cast<std::size_t>(std::ranges::find_if_not(messages, is_finished) -
                                     messages.begin());
}

void Consumer::count_error() const { failed_attempts.at(name()).add(); }

void Consumer::set_up() {
  source_up.at(name()).set(1);
  if (down_cause_) log::info("consumer can read its source again", {{"consumer", name()}});
  down_cause_.reset();
}

void Consumer::set_down(std::string_view cause) {
  source_up.at(name()).set(0);
  if (down_cause_ == cause) return;
  down_cause_ = cause;
  static log::Throttled line{"consumer cannot read its source"};
  line.error({{"consumer", name()}, {"error", cause}});
}

void Consumer::set_lag(std::uint64_t messages) const { waiting_messages.at(name()).set(messages); }

}  // namespace gyre::consumers
