#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace gyre {

/// State that is divided by channel among shards that each have a lock, so that threads working on
/// different channels seldom contend.
template <class State, std::size_t kShards = 64>
class Sharded {
 public:
  static constexpr std::size_t kCount = kShards;

  struct alignas(64) Shard : State {  // No two locks share a cache line.
    mutable std::mutex mutex;
  };

  Shard& of(std::string_view channel) {
    return shards_[std::hash<std::string_view>{}(channel) % kCount];
  }
  Shard& operator[](std::size_t index) { return shards_[index]; }

  auto begin() { return shards_.begin(); }
  auto end() { return shards_.end(); }

 private:
  std::array<Shard, kCount> shards_;
};

struct NameHash : std::hash<std::string_view> {
  using is_transparent = void;
};

/// A hash table that is searched without copying the name.
template <class T>
using ByName = std::unordered_map<std::string, T, NameHash, std::equal_to<>>;

/// A hash table keeps the bucket array of its largest size. This shrinks the array once most of it
/// is unused. Called after each erase, it costs O(1) amortised.
void shrink_if_sparse(auto& table) {
  if (table.bucket_count() > 8 * table.size() + 64) table.rehash(2 * table.size());
}

}  // namespace gyre
