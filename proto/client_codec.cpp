#include "proto/codec.hpp"
#include "proto/framing.hpp"

namespace gyre::proto {

template class MessageReader<Reply>;
template class MessageReader<Push>;

bool encode(Format format, const Command& command, std::string& out) {
  return encode_framed(format, command, out);
}

bool encode(Format format, const ConnectRequest& request, std::string& out) {
  return encode_bare(format, request, out);
}

bool encode(Format format, const EmulationRequest& request, std::string& out) {
  return encode_bare(format, request, out);
}

}  // namespace gyre::proto
