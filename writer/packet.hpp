#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

namespace gyre {

/// Immutable bytes to be sent to any number of connections. A packet is one pointer to one
/// allocation. Copies share the bytes and may be passed to other threads.
class Packet {
 public:
  /// Messages are merged, into a packet or a frame, only up to this size. One that is larger goes
  /// in a frame of its own, and is sent from the shared bytes instead of a copy.
  static constexpr std::size_t kMaxMergedBytes = std::size_t{64} << 10;

  Packet() = default;

  /// `count` encoded messages, joined as their format joins them, for the writer to put in a frame.
  static Packet messages(std::string_view bytes, std::uint32_t count = 1) { return {bytes, count}; }

  /// Bytes that go out as they are, between frames.
  static Packet verbatim(std::string_view bytes) { return {bytes, 0}; }

  /// One message that starts with a few bytes of its own, such as a reply's id, and shares the rest
  /// with other packets. If `rest` is large, it is not copied: bytes() and second_form() are those
  /// of `rest`, and Framing::start_frame() puts prefix() before them.
  static Packet with_prefix(std::string_view prefix, Packet rest);

  Packet(const Packet& other) noexcept : block_{other.block_} {
    if (block_ != nullptr) block_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Packet(Packet&& other) noexcept : block_{std::exchange(other.block_, nullptr)} {}
  Packet& operator=(Packet other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Packet() {
    if (block_ != nullptr) release();
  }

  explicit operator bool() const noexcept { return block_ != nullptr; }

  std::string_view bytes() const noexcept { return body().bytes(); }
  /// Empty unless the packet is large.
  std::string_view prefix() const noexcept {
    return block_->rest != nullptr ? block_->bytes() : std::string_view{};
  }
  std::uint32_t message_count() const noexcept { return block_->messages; }
  bool is_verbatim() const noexcept { return block_->messages == 0; }
  bool is_large() const noexcept { return body().size > kMaxMergedBytes && block_->messages == 1; }

  /// Another form of the same bytes, such as a compressed frame, which lasts as long as they do.
  /// The first to ask gets it from `make()`, and every copy shares it; so all who ask must want the
  /// same. No thread waits for another: if two ask at once, both make it and one result is kept.
  template <class Make>
  std::string_view second_form(const Make& make) const {
    const Block* form = body().second_form.load(std::memory_order_acquire);
    return (form != nullptr ? form : keep_second_form(make()))->bytes();
  }

 private:
  // The header of the allocation. The bytes follow it.
  struct Block {
    std::string_view bytes() const { return {reinterpret_cast<const char*>(this + 1), size}; }

    std::atomic<std::uint32_t> references;
    std::uint32_t messages;
    std::size_t size;
    std::atomic<Block*> second_form = nullptr;  // Owned.
    Block* rest = nullptr;                      // Holds one of its references.
  };

  explicit Packet(Block* block) : block_{block} {}
  Packet(std::string_view bytes, std::uint32_t messages);
  Block& body() const noexcept { return block_->rest != nullptr ? *block_->rest : *block_; }
  const Block* keep_second_form(std::string_view bytes) const;
  void release() noexcept;

  Block* block_ = nullptr;
};

}  // namespace gyre
