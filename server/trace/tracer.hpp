#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

namespace gyre {

class TraceBuffer;

/// Something that happened on this node. The strings are borrowed for the call that records it.
struct TraceEvent {
  /// `connected` and `subscribed` describe what was already there when a trace started.
  enum class Kind {
    connect,
    subscribe,
    refusal,
    recovery,
    publish,
    discard,
    delivery,
    skip,
    unsubscribe,
    close,
    connected,
    subscribed
  };

  Kind kind;
  std::string_view user;
  std::string_view client;
  std::string_view channel;
  /// The pattern subscription that a delivery or skip came through, with the real channel in
  /// `channel`. In an event about the pattern itself, both are the pattern.
  std::string_view pattern;
  std::string_view method;  ///< Of a refusal.
  std::uint32_t code = 0;
  std::uint64_t offset = 0;
  std::string_view key;     ///< In a map or a shared-poll channel.
  bool removed = false;     ///< The publication is that key's removal.
  std::string_view data;    ///< The whole payload of a publish, discard, delivery or skip.
  std::string_view reason;  ///< A rule, a cause, or what allowed a subscription.
};

/// Passes this node's events to the traces that follow them. Check is_on() before building an
/// event, so that a node with no trace pays nothing else.
///
/// Threads: any. Only the events that a trace keeps take a lock, and no other lock is taken inside
/// it. Ownership: outlives all that records.
class Tracer {
 public:
  bool is_on() const { return version_.load(std::memory_order_relaxed) != kOff; }

  /// False if no trace would keep an event of this user on this channel. Either may be empty.
  bool follows(std::string_view user, std::string_view channel) const;

  /// Ignores an event that no trace follows, and only counts one that is over a trace's budget.
  void record(const TraceEvent& event);

  void add(std::shared_ptr<TraceBuffer> buffer);
  void remove(const TraceBuffer& buffer);

 private:
  using Buffers = std::vector<std::shared_ptr<TraceBuffer>>;
  static constexpr std::uint64_t kOff = 0;

  const Buffers& buffers_for_this_thread() const;
  void update_version();

  // Identifies the contents of `buffers_`, among those of all tracers in the process.
  std::atomic<std::uint64_t> version_ = kOff;
  mutable std::mutex mutex_;
  Buffers buffers_;
};

}  // namespace gyre
