#include "proto/fossil.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

#include "util/utf8.hpp"

// A delta is the target's size and a line feed, then instructions, then "CHECKSUM;". An instruction
// is "SIZE@OFFSET," to copy from the base, or "SIZE:BYTES" to insert.

namespace gyre::proto {
namespace {

constexpr std::string_view digits{
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz~"};

/// The shortest match looked for. Much less would not pay for its instruction.
constexpr std::size_t block_size = 16;

/// How many blocks with one hash are tried. This is what keeps repetitive input linear.
constexpr int max_candidates = 8;

void append_number(std::size_t number, char terminator, std::string& out) {
  int shift = 0;
  while (number >> shift >= 64) shift += 6;
  for (; shift >= 0; shift -= 6) out += digits[number >> shift & 63];
  out += terminator;
}

/// The sum of the big-endian 32-bit words, the last one padded with zeros.
std::uint32_t checksum(std::string_view bytes) {
  const auto word = [](const char* first) {
    const auto byte = [&](int i) -> std::uint32_t { return static_cast<unsigned char>(first[i]); };
    return byte(0) << 24 | byte(1) << 16 | byte(2) << 8 | byte(3);
  };
  std::uint32_t sum = 0;
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) sum += word(bytes.data());
  std::array<char, 4> last{};
  std::ranges::copy(bytes, last.begin());
  return sum + word(last.data());
}

/// Finds the base's aligned blocks by their content. Those with one hash form a chain, earliest
/// first, because in a repeated run the earliest has the most after it.
class BlockIndex {
 public:
  static constexpr std::uint32_t none = std::numeric_limits<std::uint32_t>::max();

  explicit BlockIndex(std::string_view base)
      : next_(base.size() / block_size), first_(std::bit_ceil(4 * next_.size()), none) {
    for (std::size_t block = next_.size(); block-- > 0;) {
      std::uint32_t& head = first_[bucket(&base[block * block_size])];
      next_[block] = head;
      head = static_cast<std::uint32_t>(block);
    }
  }

  std::uint32_t first(const char* content) const { return first_[bucket(content)]; }
  std::uint32_t next(std::uint32_t block) const { return next_[block]; }

 private:
  std::size_t bucket(const char* content) const {
    constexpr std::uint64_t golden_ratio = 0x9E37'79B9'7F4A'7C15;
    std::array<std::uint64_t, 2> words;
    static_assert(sizeof words == block_size);
    std::memcpy(words.data(), content, block_size);
    const std::uint64_t hash = (std::rotl(words[0] * golden_ratio, 32) ^ words[1]) * golden_ratio;
    return (hash >> 32) * first_.size() >> 32;
  }

  std::vector<std::uint32_t> next_;
  std::vector<std::uint32_t> first_;
};

/// Bytes that the base and the target have in common.
struct Match {
  std::size_t in_base = 0;
  std::size_t in_target = 0;
  std::size_t size = 0;
};

/// Writes the instructions, greedily: every match that is found is taken, so no byte of the target
/// is compared more than a fixed number of times.
class DeltaEncoder {
 public:
  DeltaEncoder(std::string_view base, std::string_view target, std::string& out)
      : base_{base}, target_{target}, is_text_{is_utf8(target)}, index_{base}, out_{out} {}

  void write_instructions() {
    for (std::size_t position = 0; position + block_size <= target_.size();) {
      Match match = longest_match(position);
      if (match.size == 0) {
        ++position;
        continue;
      }
      if (is_text_) shrink_to_characters(match);
      insert_up_to(match.in_target);
      copy(match);
      // Step back, to see the blocks that straddle the copy's end. Among records that look alike,
      // they may be the only ones that tell which record this is.
      position = std::max(position + block_size, written_) - (block_size - 1);
    }
    insert_up_to(target_.size());
  }

 private:
  Match longest_match(std::size_t position) const {
    const std::size_t start = std::max(position, written_);
    // Most edits overwrite a value, and the base and the target match again right after it.
    Match best = grow(base_after_copy_ + (start - written_), start);
    std::uint32_t block = index_.first(&target_[position]);
    for (int tried = 0; block != BlockIndex::none && tried < max_candidates; ++tried) {
      const Match match = grow(block * block_size + (start - position), start);
      if (match.size > best.size) best = match;
      block = index_.next(block);
    }
    return best;
  }

  /// The whole match around these two places, if a block is the same at both.
  Match grow(std::size_t in_base, std::size_t in_target) const {
    std::size_t size = 0;
    while (same(in_base + size, in_target + size, block_size)) size += block_size;
    if (size == 0) return {};
    while (same(in_base + size, in_target + size, 1)) ++size;
    for (; in_base > 0 && in_target > written_ && same(in_base - 1, in_target - 1, 1); ++size) {
      --in_base;
      --in_target;
    }
    return {in_base, in_target, size};
  }

  bool same(std::size_t in_base, std::size_t in_target, std::size_t size) const {
    return in_base + size <= base_.size() && in_target + size <= target_.size() &&
           std::memcmp(&base_[in_base], &target_[in_target], size) == 0;
  }

  /// Takes at most three bytes off each end, so most of a block is left.
  void shrink_to_characters(Match& match) const {
    for (; !is_utf8_boundary(target_, match.in_target); --match.size) {
      ++match.in_base;
      ++match.in_target;
    }
    while (!is_utf8_boundary(target_, match.in_target + match.size)) --match.size;
  }

  void insert_up_to(std::size_t end) {
    if (end == written_) return;
    append_number(end - written_, ':', out_);
    out_ += target_.substr(written_, end - written_);
    written_ = end;
  }

  void copy(const Match& match) {
    append_number(match.size, '@', out_);
    append_number(match.in_base, ',', out_);
    written_ += match.size;
    base_after_copy_ = match.in_base + match.size;
  }

  std::string_view base_;
  std::string_view target_;
  bool is_text_;
  BlockIndex index_;
  std::string& out_;
  std::size_t written_ = 0;  // Bytes of the target that the instructions so far produce.
  std::size_t base_after_copy_ = 0;
};

}  // namespace

std::string create_delta(std::string_view base, std::string_view target) {
  std::string delta;
  append_number(target.size(), '\n', delta);
  DeltaEncoder{base, target, delta}.write_instructions();
  append_number(checksum(target), ';', delta);
  return delta;
}

}  // namespace gyre::proto
