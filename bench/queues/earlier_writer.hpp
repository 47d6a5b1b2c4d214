#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "queue/ring.hpp"
#include "writer/writer.hpp"

namespace gyre::bench {

/// The design that Writer is measured against: a reader-writer lock around the ring, taken a second
/// time for the size check and once per frame, and a signal on every add. Ring, packets, framing,
/// sink and flush rules are Writer's. The sink must take all it is given.
///
/// Threads: any may enqueue; it runs its own consumer.
class EarlierWriter {
 public:
  EarlierWriter(const WriterConfig& config, const Framing& framing, Sink& sink);
  ~EarlierWriter();

  bool enqueue(Packet packet) { return enqueue_many({&packet, 1}); }
  bool enqueue_many(std::span<Packet> packets);

 private:
  using Clock = std::chrono::steady_clock;

  void consume();
  bool await_packet();
  bool await_timer();
  std::size_t size();
  std::size_t write_frame();
  void shrink();

  const WriterConfig& config_;
  const Framing& framing_;
  Sink& sink_;

  std::shared_mutex mutex_;
  std::condition_variable_any added_;
  Ring<Packet> ring_;
  std::size_t bytes_ = 0;
  std::atomic<bool> closed_ = false;

  std::mutex timer_mutex_;
  std::condition_variable timer_set_;
  std::atomic<bool> timer_armed_ = false;

  // The consumer's own.
  std::vector<Packet> frame_;
  std::string out_;
  std::jthread consumer_{[this] { consume(); }};
};

}  // namespace gyre::bench
