#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <boost/container/small_vector.hpp>

#include "server/poll/answer_reader.hpp"
#include "server/poll/messages.hpp"
#include "server/runtime/timer_wheel.hpp"

namespace gyre {

/// What a poll asks about one key.
struct Question {
  std::uint64_t sent_version = 0;   ///< With zero, the backend is to send the data in any case.
  std::uint64_t known_version = 0;  ///< The node's version when it asked.
};

/// The questions of one poll, by key.
using Questions = std::map<std::string, Question, std::less<>>;

/// What a node knows of the tracked keys of one shared poll. It decides what to ask the backend,
/// and what an answer means. It keeps no payloads and does no I/O. Each call takes O(log n).
///
/// A key is in at most one poll at a time, so its answers cannot overtake each other.
///
/// Threads: one. Ownership: borrows `last_version`.
class PolledKeys {
 public:
  /// What is to be sent for an item, and to whom.
  struct Effect {
    enum class Kind {
      none,
      changed,
      removed,
      resent,  ///< Nothing has changed, but some trackers lack the value.
    };

    Kind kind = Kind::none;
    std::uint64_t version = 0;
    std::uint64_t base_version = 0;      ///< Unless zero, the item's `prev_data` is this version's.
    std::span<const std::size_t> loops;  ///< Valid until the next call.
  };

  /// Versions that the node makes up come from `last_version`, which all channels share so that
  /// none goes back after a channel has been forgotten.
  PolledKeys(bool is_versioned, std::atomic<std::uint64_t>& last_version)
      : is_versioned_{is_versioned}, last_version_{last_version} {}
  ~PolledKeys();

  std::size_t size() const { return keys_.size(); }
  bool is_tracked(std::string_view key) const;

  void apply(std::size_t loop, const KeyReport& report);
  /// For a new epoch.
  void forget_versions() { ++generation_; }
  /// For when a direct publish may have been lost: the next cycle leaves no key out.
  void cancel_skips() { ++skip_generation_; }

  // Each key that these two add to `questions` must be given to finish() later.

  /// Whether some key is to be polled at once.
  bool has_urgent() const { return !urgent_.empty(); }
  void ask_next_urgent(Questions& questions);
  /// Moves `cursor`, which starts empty, to the next key, and adds that key unless this cycle
  /// leaves it out. Requires has_key_after(cursor).
  void ask_next_in_cycle(std::string& cursor, Questions& questions);
  bool has_key_after(std::string_view cursor) const;
  void finish(std::string_view key);

  /// `asked` is null if the poll did not ask for the item's key.
  Effect accept_answer(const PolledItem& item, const Question* asked);
  Effect accept_publish(const PolledItem& item);

 private:
  using Digest = std::array<char, 16>;

  // It is linked while it waits in `urgent_`.
  struct Key : ListHook {
    std::string_view name;
    boost::container::small_vector<std::size_t, 2> loops;  // Those that have trackers.
    std::uint64_t version = 0;
    std::optional<Digest> digest;  // Of the data, if the version is made up.
    std::uint64_t generation = 0;
    std::uint64_t skip_generation = 0;  // While it is the table's, the next cycle skips the key.
    bool needs_data = false;            // Some tracker lacks `version`.
    bool is_urgent = false;
    bool is_in_poll = false;
  };
  using Keys = std::map<std::string, Key, std::less<>>;

  Key* find(std::string_view name);
  Key& refreshed(Key& key) const;
  void queue_or_erase(Keys::iterator entry);
  void ask(Key& key, Questions& questions);
  Effect compare_data(Key& key, const PolledItem& item);
  static Effect compare_versions(Key& key, const PolledItem& item, bool has_data);
  static Effect send(Key& key, Effect::Kind kind);

  const bool is_versioned_;
  std::atomic<std::uint64_t>& last_version_;
  std::uint64_t generation_ = 0;
  std::uint64_t skip_generation_ = 1;
  IntrusiveList<Key> urgent_;
  Keys keys_;  // A tree, since the cycle needs the order and a rehash would stall the loop.
};

}  // namespace gyre
