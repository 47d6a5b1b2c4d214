#include "server/trace/tracer.hpp"

#include <algorithm>
#include <utility>

#include "server/trace/trace_buffer.hpp"

namespace gyre {

bool Tracer::follows(std::string_view user, std::string_view channel) const {
  return std::ranges::any_of(buffers_for_this_thread(), [&](const auto& buffer) {
    return buffer->target().may_match(user, channel);
  });
}

void Tracer::record(const TraceEvent& event) {
  for (const auto& buffer : buffers_for_this_thread()) {
    if (buffer->target().matches(event)) buffer->add(event);
  }
}

void Tracer::add(std::shared_ptr<TraceBuffer> buffer) {
  const std::lock_guard lock{mutex_};
  buffers_.push_back(std::move(buffer));
  update_version();
}

void Tracer::remove(const TraceBuffer& buffer) {
  const std::lock_guard lock{mutex_};
  std::erase_if(buffers_, [&](const auto& added) { return added.get() == &buffer; });
  update_version();
}

void Tracer::update_version() {
  static std::atomic<std::uint64_t> last_version = kOff;
  version_ = buffers_.empty() ? kOff : ++last_version;
}

// Each thread reads its own copy of the list, so that the loops of a large fan-out do not contend
// for a lock on every delivery.
const Tracer::Buffers& Tracer::buffers_for_this_thread() const {
  thread_local std::uint64_t copied_version = kOff;
  thread_local Buffers copy;
  if (copied_version != version_.load(std::memory_order_relaxed)) {
    const std::lock_guard lock{mutex_};
    copied_version = version_;
    copy = buffers_;
  }
  return copy;
}

}  // namespace gyre
