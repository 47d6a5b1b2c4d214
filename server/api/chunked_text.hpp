#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "server/http/message.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::api {

/// Text that may grow very long. It is kept in chunks, so that no step has to copy or free it all.
///
///     ChunkedText out;
///     JsonWriter json{out.tail()};
///     for (const Item& item : items) {
///       write(json, item);
///       if (out.end_chunk_if_full()) co_await MaybeYield{loop, Work::api};
///     }
class ChunkedText {
 public:
  static constexpr std::size_t kChunkBytes = std::size_t{64} << 10;

  ChunkedText() = default;
  explicit ChunkedText(std::string text) : tail_{std::move(text)} {}

  std::size_t size() const { return ended_bytes_.get() + tail_.size(); }

  /// Whether this text is longer than a chunk while the long responses of the node together exceed
  /// their memory budget. A text that is the only long one never does.
  bool exceeds_budget() const {
    const std::size_t own = ended_bytes_.get();
    return own > 0 && ResponseBytes::total() > std::max(own, memory_shares::kApiResponses.bytes());
  }

  /// The last chunk, to append to. The reference stays valid when a chunk ends.
  std::string& tail() { return tail_; }

  /// Returns whether the chunk was full, which is a good moment to yield.
  bool end_chunk_if_full() {
    if (tail_.size() < kChunkBytes) return false;
    end_chunk();
    return true;
  }

  /// Copies only what is shorter than a chunk.
  void append(ChunkedText other) {
    other.end_chunk_if_full();
    if (!other.ended_.empty()) end_chunk();
    for (std::string& chunk : other.ended_) ended_.push_back(std::move(chunk));
    ended_bytes_.set(ended_bytes_.get() + std::exchange(other.ended_bytes_, {}).get());
    tail_ += other.tail_;
    end_chunk_if_full();
  }

  /// No chunk is empty.
  std::vector<std::string> into_chunks() && {
    end_chunk();
    return std::move(ended_);
  }

  bool is_one_chunk() const { return ended_.empty(); }

 private:
  void end_chunk() {
    if (tail_.empty()) return;
    ended_bytes_.set(size());
    ended_.push_back(std::exchange(tail_, {}));
  }

  std::vector<std::string> ended_;
  ResponseBytes ended_bytes_;
  std::string tail_;
};

}  // namespace gyre::api
