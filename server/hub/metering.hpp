#pragma once

#include <chrono>
#include <cstddef>

#include "server/engine/engine.hpp"
#include "server/hub/delivery.hpp"
#include "server/metrics/series.hpp"

// The hub's metrics.

namespace gyre {

inline void count_arrival(const ChannelEvent& event) {
  using enum ChannelEvent::Kind;
  if (event.kind == gap) return metrics::engine_gaps.at().add();
  const auto message = event.kind == publication ? metrics::BrokerMessage::publication
                       : event.kind == join      ? metrics::BrokerMessage::join
                                                 : metrics::BrokerMessage::leave;
  metrics::received_from_broker.at(message).add();
}

/// Only publications carry a time, and not from every broker.
inline void record_lag(const ChannelEvent& event, const Clock& clock) {
  if (!metrics::switches.enabled || event.published_at_ms == 0) return;
  const std::chrono::milliseconds lag{clock.unix_millis() - event.published_at_ms};
  metrics::pub_sub_lag.at().observe(lag);
}

inline void record_fan_out(const DeliveryRun& run, metrics::Stopwatch since_start) {
  if (!metrics::switches.enabled || !run.first().is_publication()) return;
  metrics::broadcast_time.at().observe(since_start.elapsed(), run.parcels().size());
}

inline metrics::Frame frame_of(ChannelEvent::Kind kind) {
  using enum ChannelEvent::Kind;
  return kind == publication ? metrics::Frame::push_publication
         : kind == join      ? metrics::Frame::push_join
                             : metrics::Frame::push_leave;
}

/// Counts the messages and bytes sent to subscribers that get a run as one packet. Consecutive
/// subscribers with the same transport and style, usually all of them, cost one update of the
/// metrics.
///
/// Threads: one. Ownership: borrows the run.
class SentCounter {
 public:
  explicit SentCounter(const DeliveryRun& run) : run_{run} {}
  SentCounter(const SentCounter&) = delete;
  SentCounter& operator=(const SentCounter&) = delete;
  ~SentCounter() { update_metrics(); }

  /// `packet` is the run's packet in that style.
  void add(metrics::Transport transport, PushStyle style, const Packet& packet) {
    if (&packet != packet_ || transport != transport_) {
      update_metrics();
      packet_ = &packet;
      transport_ = transport;
      style_ = style;
      subscribers_ = 0;
    }
    ++subscribers_;
  }

 private:
  void update_metrics() const {
    if (subscribers_ == 0) return;
    if (run_.first().is_publication()) {
      const std::size_t messages = packet_->message_count();
      const std::size_t separators = (messages - 1) * separator_of(style_.dialect).size();
      return count(run_.first(), packet_->bytes().size() - separators, messages);
    }
    for (const SharedParcel& parcel : run_.parcels()) {
      count(as_delivery(parcel), as_delivery(parcel).packet(style_).bytes().size(), 1);
    }
  }

  void count(const Delivery& like, std::size_t bytes, std::size_t messages) const {
    metrics::count_sent(transport_, frame_of(like.event.kind), bytes * subscribers_,
                        messages * subscribers_);
  }

  const DeliveryRun& run_;
  const Packet* packet_ = nullptr;
  metrics::Transport transport_{};
  PushStyle style_;
  std::size_t subscribers_ = 0;
};

}  // namespace gyre
