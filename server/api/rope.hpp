#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "server/http/message.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::api {

/// Text that may grow very long. It is kept in pieces, so that no step has to copy or free it all.
///
///     Rope out;
///     JsonWriter json{out.tail()};
///     for (const Item& item : items) {
///       write(json, item);
///       if (out.end_piece_if_full()) co_await MaybeYield{loop, Work::api};
///     }
class Rope {
 public:
  static constexpr std::size_t kPieceBytes = std::size_t{64} << 10;

  Rope() = default;
  explicit Rope(std::string text) : tail_{std::move(text)} {}

  std::size_t size() const { return ended_bytes_.get() + tail_.size(); }

  /// Whether it is long, and the other responses of the node leave no room for it.
  bool lacks_room() const {
    const std::size_t own = ended_bytes_.get();
    return own > 0 && ResponseBytes::total() > std::max(own, memory_shares::kApiResponses.bytes());
  }

  /// The last piece, to append to. The reference stays valid when a piece ends.
  std::string& tail() { return tail_; }

  /// Returns whether it did.
  bool end_piece_if_full() {
    if (tail_.size() < kPieceBytes) return false;
    end_piece();
    return true;
  }

  /// Copies only what is shorter than a piece.
  void append(Rope other) {
    other.end_piece_if_full();
    if (!other.ended_.empty()) end_piece();
    for (std::string& piece : other.ended_) ended_.push_back(std::move(piece));
    ended_bytes_.set(ended_bytes_.get() + std::exchange(other.ended_bytes_, {}).get());
    tail_ += other.tail_;
    end_piece_if_full();
  }

  /// None of them is empty.
  std::vector<std::string> into_pieces() && {
    end_piece();
    return std::move(ended_);
  }

  bool is_one_piece() const { return ended_.empty(); }

 private:
  void end_piece() {
    if (tail_.empty()) return;
    ended_bytes_.set(size());
    ended_.push_back(std::exchange(tail_, {}));
  }

  std::vector<std::string> ended_;
  ResponseBytes ended_bytes_;
  std::string tail_;
};

}  // namespace gyre::api
