#include "server/transport/event_framing.hpp"

#include "proto/server_sent_event.hpp"

namespace gyre {
namespace {

// Ids change a chunk's size, so its header is written first with zeros and filled in afterwards.
constexpr std::string_view kBlankChunkHeader = "00000000\r\n";

void fill_in_chunk_header(std::string& out, std::size_t body_start, std::size_t size) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  for (std::size_t at = body_start - 3; size > 0; size /= 16) out[at--] = kHexDigits[size % 16];
}

}  // namespace

void EventFraming::append_frame(std::string& out, std::span<const Packet> packets) const {
  if (ids_.has_ended()) return;
  if (is_chunked_) out += kBlankChunkHeader;
  const std::size_t start = out.size();
  for (const Packet& packet : packets) append_events(packet.bytes(), out);
  if (!is_chunked_) return;
  fill_in_chunk_header(out, start, out.size() - start);
  out += "\r\n";
}

void EventFraming::append_events(std::string_view events, std::string& out) const {
  if (ids_.pass_unchanged(events)) {
    out += events;
    return;
  }
  while (!events.empty() && !ids_.has_ended()) {
    const auto [fields, id] = proto::split_last_id(proto::take_event(events));
    out += fields;
    ids_.append_id(id, out);
    out += '\n';
  }
}

// The data is sent from the shared bytes, so an id of the stream's own has to come before it.
Framing::FrameRest EventFraming::start_frame(std::string& out, const Packet& large) const {
  if (ids_.has_ended()) return {};
  if (is_chunked_) out += kBlankChunkHeader;
  const std::size_t start = out.size();
  std::string_view lines = large.bytes().substr(0, large.bytes().size() - 1);
  if (!ids_.pass_unchanged(large.bytes())) {
    const auto [fields, id] = proto::split_last_id(large.bytes());
    ids_.append_id(id, out);
    lines = fields;
  }
  if (!is_chunked_) return {lines, "\n"};
  fill_in_chunk_header(out, start, out.size() - start + lines.size() + 1);
  return {lines, "\n\r\n"};
}

}  // namespace gyre
