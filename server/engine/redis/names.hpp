#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The names of keys and topics in Redis. They are a stored format: see docs/formats.md.

namespace gyre::redis {

inline constexpr std::size_t kSlotCount = 16384;

/// The keys of one channel or account, which share a shard and a Cluster slot.
struct KeyGroup {
  std::string prefix;
  std::uint16_t slot = 0;

  std::string key(std::string_view name) const { return std::string{prefix}.append(name); }
};

/// The keys that describe one master. No command uses two of them, so they need not share a slot.
struct MasterKeys {
  std::string term;
  std::string generation;
  std::string nodes;
  std::string write_check;
  std::string flush_mark;
  std::string checkpoint;  ///< Only a prefix: each connection appends its own name.
};

class Names {
 public:
  Names(std::string_view prefix, std::int64_t db);

  /// `owner` is a channel or an account, and must not be empty.
  KeyGroup keys_of(std::string_view owner) const;

  /// The first is for use outside a Cluster, the second for the master whose lowest slot is `slot`.
  MasterKeys master_keys() const;
  MasterKeys master_keys(std::uint16_t slot) const;

  /// Puts each channel's topic in the slot of its keys, which a managed Cluster may require of a
  /// script that uses both. Call this before any other thread calls channel_topic().
  void use_cluster_topics() { cluster_topics_ = true; }
  bool has_cluster_topics() const { return cluster_topics_; }

  std::string channel_topic(std::string_view channel) const;
  /// Both end in the pattern's prefix, to which a script can append. The first carries the
  /// publications. Scripts count the subscribers of the second, which differs only in a Cluster.
  std::string pattern_topic(std::string_view pattern) const;
  std::string interest_topic(std::string_view pattern) const;
  /// An empty `node` gives the topic that all nodes listen to.
  std::string control_topic(std::string_view node) const;
  std::string probe_topic(std::string_view node) const;
  /// The topic for that node's receipts or, if `node` is empty, for PublishWindow's markers.
  std::string flow_topic(std::string_view node) const;
  std::string witness_topic(std::string_view term_id) const;
  std::string generation_topic() const { return topics_ + "generation"; }

  /// Returns nothing if the topic is not a channel's.
  std::optional<std::string> channel_of(std::string_view topic) const;
  /// Returns nothing if the topic is not a pattern's.
  std::optional<std::string> pattern_of(std::string_view topic) const;

 private:
  std::string keys_;
  std::string topics_;
  std::string channel_topics_;
  std::string pattern_topics_;
  bool cluster_topics_ = false;
};

/// The Cluster slot of any key.
std::uint16_t slot_of_key(std::string_view key);

/// Chooses one of `count` shards for a channel or account. When a shard is added at the end, only
/// the names that it takes over move.
std::size_t shard_of(std::string_view owner, std::size_t count);

}  // namespace gyre::redis
