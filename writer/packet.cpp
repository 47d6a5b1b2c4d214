#include "writer/packet.hpp"

#include <algorithm>
#include <cassert>
#include <new>
#include <string>

namespace gyre {

Packet::Packet(std::string_view bytes, std::uint32_t messages)
    : block_{new (::operator new(sizeof(Block) + bytes.size())) Block{1, messages, bytes.size()}} {
  std::ranges::copy(bytes, reinterpret_cast<char*>(block_ + 1));
}

Packet Packet::with_prefix(std::string_view prefix, Packet rest) {
  assert(rest.prefix().empty());
  if (!rest.is_large()) return messages(std::string{prefix}.append(rest.bytes()));
  Packet packet = messages(prefix);
  packet.block_->rest = std::exchange(rest.block_, nullptr);
  return packet;
}

const Packet::Block* Packet::keep_second_form(std::string_view bytes) const {
  Packet made = verbatim(bytes);
  Block* earlier = nullptr;
  const bool is_first =
      body().second_form.compare_exchange_strong(earlier, made.block_, std::memory_order_acq_rel);
  return is_first ? std::exchange(made.block_, nullptr) : earlier;
}

void Packet::release() noexcept {
  if (block_->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (Block* form = block_->second_form.load(std::memory_order_relaxed)) ::operator delete(form);
  const Packet rest{block_->rest};
  ::operator delete(block_);
}

}  // namespace gyre
