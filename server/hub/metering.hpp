#pragma once

#include <chrono>
#include <cstddef>

#include "server/engine/engine.hpp"
#include "server/hub/delivery.hpp"
#include "server/metrics/series.hpp"

// What the hub counts of a channel's events.

namespace gyre {

/// Of every event that the broker reports.
inline void count_arrival(const ChannelEvent& event) {
  using enum ChannelEvent::Kind;
  if (event.kind == gap) return metrics::engine_gaps.at().add();
  const auto message = event.kind == publication ? metrics::Message::publication
                       : event.kind == join      ? metrics::Message::join
                                                 : metrics::Message::leave;
  metrics::received_from_broker.at(message).add();
}

/// Only a publication has a time, and not from every broker.
inline void record_lag(const ChannelEvent& event, const Clock& clock) {
  if (!metrics::switches.enabled || event.published_at_ms == 0) return;
  const std::chrono::milliseconds lag{clock.unix_millis() - event.published_at_ms};
  metrics::pub_sub_lag.at().observe(lag);
}

inline void record_fan_out(const Run& run, metrics::Stopwatch since_start) {
  if (!metrics::switches.enabled || !run.first().is_publication()) return;
  metrics::broadcast_time.at().observe(since_start.elapsed(), run.parcels().size());
}

/// Of an event that one subscriber gets by itself.
inline void count_push(metrics::Transport transport, ChannelEvent::Kind kind,
                       const Packet& packet) {
  using enum ChannelEvent::Kind;
  const auto frame = kind == publication ? metrics::Frame::push_publication
                     : kind == join      ? metrics::Frame::push_join
                                         : metrics::Frame::push_leave;
  metrics::count_sent(transport, frame, packet.bytes().size());
}

/// The subscribers that take a run whole. Those alike in a row, which as a rule is all of them, are
/// counted as one.
///
/// Threads: one. Ownership: borrows the packets.
class Takers {
 public:
  Takers() = default;
  Takers(const Takers&) = delete;
  Takers& operator=(const Takers&) = delete;
  ~Takers() { count_row(); }

  void add(metrics::Transport transport, Dialect dialect, const Packet& packet) {
    if (&packet != row_.packet || transport != row_.transport) {
      count_row();
      row_ = {&packet, transport, dialect};
    }
    ++row_.length;
  }

 private:
  struct Row {
    const Packet* packet;
    metrics::Transport transport;
    Dialect dialect;
    std::size_t length;
  };

  void count_row() const {
    if (row_.packet == nullptr) return;
    const std::size_t messages = row_.packet->message_count();
    const std::size_t bytes =
        row_.packet->bytes().size() - (messages - 1) * separator_of(row_.dialect).size();
    metrics::count_sent(row_.transport, metrics::Frame::push_publication, bytes * row_.length,
                        messages * row_.length);
  }

  Row row_{};
};

}  // namespace gyre
