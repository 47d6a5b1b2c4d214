#include "server/hub/congested_channels.hpp"

#include <utility>

#include "server/engine/engine.hpp"

namespace gyre {

void CongestedChannels::add(Name name) {
  const std::lock_guard lock{mutex_};
  ++table_of(name)[std::string{name.text}].loops;
  is_empty_ = false;
}

void CongestedChannels::remove(Name name) {
  const std::lock_guard lock{mutex_};
  const auto found = table_of(name).find(name.text);
  if (--found->second.loops > 0) return;
  for (Publisher& publisher : found->second.waiting) release(std::move(publisher));
  table_of(name).erase(found);
  is_empty_ = channels_.empty() && patterns_.empty();
}

CongestedChannels::Congestion* CongestedChannels::find(std::string_view channel) {
  if (const auto found = channels_.find(channel); found != channels_.end()) return &found->second;
  // Each entry stands for a backlog of at least half a megabyte, so there are few to look at.
  for (auto& [pattern, congestion] : patterns_) {
    if (channel.starts_with(prefix_of(pattern))) return &congestion;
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

void CongestedChannels::release_one(Name name) {
  const std::lock_guard lock{mutex_};
  const auto found = table_of(name).find(name.text);
  if (found == table_of(name).end() || found->second.waiting.empty()) return;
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
