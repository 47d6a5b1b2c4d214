#include "server/engine/redis/names.hpp"

#include <iterator>
#include <vector>

#include <boost/algorithm/hex.hpp>
#include <boost/crc.hpp>

#include "server/engine/engine.hpp"
#include "util/percent_decoding.hpp"

namespace gyre::redis {
namespace {

// The format's version. It also keeps these names apart from Centrifugo's under the same prefix.
constexpr std::string_view kVersion = ".gyre1.";

constexpr std::size_t kPunctuationBytes = 3;

void escape_braces(std::string& out, std::string_view text) {
  for (const char c : text) {
    if (c == '%' || c == '{' || c == '}') {
      boost::algorithm::hex(&c, &c + 1, std::back_inserter(out += '%'));
    } else {
      out += c;
    }
  }
}

std::uint16_t slot_of(std::string_view hash_tag) {
  boost::crc_xmodem_t crc;
  crc.process_bytes(hash_tag.data(), hash_tag.size());
  return static_cast<std::uint16_t>(crc.checksum() % kSlotCount);
}

// Returns the lowest positive number whose digits hash to the slot.
std::string hash_tag_for(std::uint16_t slot) {
  static const std::vector<std::uint32_t> numbers = [] {
    std::vector<std::uint32_t> by_slot(kSlotCount);
    for (std::uint32_t number = 1, found = 0; found < kSlotCount; ++number) {
      std::uint32_t& first = by_slot[slot_of(std::to_string(number))];
      if (first != 0) continue;
      first = number;
      ++found;
    }
    return by_slot;
  }();
  return std::to_string(numbers[slot]);
}

MasterKeys master_keys_under(const std::string& prefix) {
  return {prefix + "term",        prefix + "generation", prefix + "nodes",
          prefix + "write-check", prefix + "flush-mark", prefix + "checkpoint."};
}

std::uint64_t fnv1a(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

}  // namespace

// Pub/sub ignores the selected database, so each topic includes its number.
Names::Names(std::string_view prefix, std::int64_t db)
    : keys_{std::string{prefix}.append(kVersion)},
      topics_{keys_ + "db" + std::to_string(db) + '.'},
      channel_topics_{topics_ + "channel."},
      pattern_topics_{topics_ + "pattern."} {}

KeyGroup Names::keys_of(std::string_view owner) const {
  KeyGroup group;
  group.prefix.reserve(keys_.size() + owner.size() + kPunctuationBytes);
  escape_braces(group.prefix.append(keys_).append("{"), owner);
  group.slot = slot_of(std::string_view{group.prefix}.substr(keys_.size() + 1));
  group.prefix += "}.";
  return group;
}

MasterKeys Names::master_keys() const { return master_keys_under(keys_); }

MasterKeys Names::master_keys(std::uint16_t slot) const {
  return master_keys_under(keys_of(hash_tag_for(slot)).prefix);
}

std::string Names::channel_topic(std::string_view channel) const {
  std::string topic{channel_topics_};
  if (cluster_topics_) {
    escape_braces(topic.append("{"), channel);
    topic += '}';
  } else {
    topic += channel;
  }
  return topic;
}

std::string Names::pattern_topic(std::string_view pattern) const {
  return std::string{pattern_topics_}.append(prefix_of(pattern));
}

std::string Names::interest_topic(std::string_view pattern) const {
  if (!cluster_topics_) return pattern_topic(pattern);
  return (topics_ + "interest.").append(prefix_of(pattern));
}

std::string Names::control_topic(std::string_view node) const {
  return node.empty() ? topics_ + "control" : (topics_ + "node.").append(node);
}

std::string Names::probe_topic(std::string_view node) const {
  return (topics_ + "probe.").append(node);
}

std::string Names::flow_topic(std::string_view node) const {
  return node.empty() ? topics_ + "flow" : (topics_ + "flow.").append(node);
}

std::string Names::witness_topic(std::string_view term_id) const {
  return (topics_ + "witness.").append(term_id);
}

std::optional<std::string> Names::channel_of(std::string_view topic) const {
  if (!topic.starts_with(channel_topics_)) return std::nullopt;
  topic.remove_prefix(channel_topics_.size());
  return cluster_topics_ ? percent_decode(topic.substr(1, topic.size() - 2)) : std::string{topic};
}

std::optional<std::string> Names::pattern_of(std::string_view topic) const {
  if (!topic.starts_with(pattern_topics_)) return std::nullopt;
  return std::string{topic.substr(pattern_topics_.size())} + '*';
}

// Lamping and Veach's jump consistent hash.
std::uint16_t slot_of_key(std::string_view key) {
  const std::size_t open = key.find('{');
  const std::size_t close = key.find('}', open);
  const bool has_hash_tag = close != std::string_view::npos && close > open + 1;
  return slot_of(has_hash_tag ? key.substr(open + 1, close - open - 1) : key);
}

std::size_t shard_of(std::string_view owner, std::size_t count) {
  if (count == 1) return 0;
  std::uint64_t state = fnv1a(owner);
  std::size_t shard = 0;
  for (std::size_t next = 0; next < count;) {
    shard = next;
    state = state * 2862933555777941757 + 1;
    next = ((shard + 1) << 31) / ((state >> 33) + 1);
  }
  return shard;
}

}  // namespace gyre::redis
