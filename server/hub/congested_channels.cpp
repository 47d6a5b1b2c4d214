#include "server/hub/congested_channels.hpp"

#include <utility>

namespace gyre {

void CongestedChannels::add(const std::string& channel) {
  const std::lock_guard lock{mutex_};
  ++channels_[channel].loops;
  is_empty_ = false;
}

void CongestedChannels::remove(std::string_view channel) {
  const std::lock_guard lock{mutex_};
  const auto found = channels_.find(channel);
  if (--found->second.loops > 0) return;
  for (Publisher& publisher : found->second.waiting) release(std::move(publisher));
  channels_.erase(found);
  is_empty_ = channels_.empty();
}

// Each entry stands for a backlog of at least half a megabyte, so there are few to look at.
CongestedChannels::Congestion* CongestedChannels::find(std::string_view channel) {
  for (auto& [name, congestion] : channels_) {
    const std::string_view prefix{name.data(), name.size() - 1};
    if (name.ends_with('*') ? channel.starts_with(prefix) : channel == name) return &congestion;
  }
  return nullptr;
}

bool CongestedChannels::contains(std::string_view channel) {
  if (is_empty_) return false;
  const std::lock_guard lock{mutex_};
  return find(channel) != nullptr;
}

void CongestedChannels::when_room(Loop& loop, std::string_view channel, Task task) {
  const std::lock_guard lock{mutex_};
  Congestion* const congestion = find(channel);
  if (congestion == nullptr) return loop.when_can_publish(std::move(task));
  congestion->waiting.push_back({&loop, std::move(task)});
}

void CongestedChannels::release_one(std::string_view channel) {
  const std::lock_guard lock{mutex_};
  const auto found = channels_.find(channel);
  if (found == channels_.end() || found->second.waiting.empty()) return;
  release(std::move(found->second.waiting.front()));
  found->second.waiting.pop_front();
}

void CongestedChannels::release(Publisher publisher) {
  Loop& loop = *publisher.loop;
  loop.post([&loop, task = std::move(publisher.task)]() mutable {
    loop.when_can_publish(std::move(task));
  });
}

}  // namespace gyre
