#pragma once

#include <span>
#include <string>
#include <string_view>

#include "server/transport/event_ids.hpp"
#include "writer/sink.hpp"

namespace gyre {

/// Frames the packets of one `uni_sse` response, which are whole events, and gives them their ids.
///
/// Threads: the stream's loop. Ownership: outlives the stream's writer.
class EventFraming : public Framing {
 public:
  /// If `chunked`, each frame is one chunk. `on_end` is that of EventIds.
  EventFraming(bool chunked, Waker on_end) : ids_{on_end}, is_chunked_{chunked} {}

  EventIds& ids() { return ids_; }

  void append_frame(std::string& out, std::span<const Packet> packets) const final;
  FrameRest start_frame(std::string& out, const Packet& large) const final;

 protected:
  ~EventFraming() = default;

 private:
  void append_events(std::string_view events, std::string& out) const;

  mutable EventIds ids_;
  const bool is_chunked_;
};

}  // namespace gyre
