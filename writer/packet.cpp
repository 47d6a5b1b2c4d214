#include "writer/packet.hpp"

#include <algorithm>
#include <new>

namespace gyre {

Packet::Packet(std::string_view bytes, std::uint32_t messages)
    : block_{new(::operator new(sizeof(Block) + bytes.size())) Block{1, messages, bytes.size()}} {
  std::ranges::copy(bytes, reinterpret_cast<char*>(block_ + 1));
}

void Packet::release() noexcept {
  if (block_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) ::operator delete(block_);
}

}  // namespace gyre
