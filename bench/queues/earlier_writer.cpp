#include "bench/queues/earlier_writer.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace gyre::bench {

EarlierWriter::EarlierWriter(const WriterConfig& config, const Framing& framing, Sink& sink)
    : config_{config}, framing_{framing}, sink_{sink}, ring_{config.queue.initial_capacity} {}

EarlierWriter::~EarlierWriter() {
  const std::scoped_lock lock{timer_mutex_, mutex_};
  closed_ = true;
  added_.notify_one();
  timer_set_.notify_one();
}

bool EarlierWriter::enqueue_many(std::span<Packet> packets) {
  {
    const std::lock_guard lock{mutex_};
    for (Packet& packet : packets) {
      if (ring_.size() == ring_.capacity()) std::ignore = ring_.resize(ring_.capacity() * 2);
      bytes_ += packet.bytes().size();
      ring_.push(std::move(packet));
    }
  }
  added_.notify_one();

  if (config_.write_with_timer && !timer_armed_ && !timer_armed_.exchange(true)) {
    const std::lock_guard lock{timer_mutex_};
    timer_set_.notify_one();
  }
  const std::shared_lock lock{mutex_};
  return bytes_ <= config_.max_queue_bytes;
}

void EarlierWriter::consume() {
  const std::size_t full_frame = config_.max_frame_messages;
  if (config_.write_with_timer) {
    while (await_timer()) {
      std::this_thread::sleep_for(config_.write_delay);
      timer_armed_ = false;
      std::size_t left = write_frame();
      while (left >= full_frame) left = write_frame();
      if (left > 0) timer_armed_ = true;
    }
    return;
  }
  while (await_packet()) {
    if (config_.write_delay.count() > 0 && size() < full_frame) {
      std::this_thread::sleep_for(config_.write_delay);
    }
    write_frame();
  }
}

bool EarlierWriter::await_packet() {
  std::unique_lock lock{mutex_};
  added_.wait(lock, [&] { return closed_ || !ring_.empty(); });
  return !closed_;
}

// Every flush restarts the shrink delay, so it can only run out while the timer is not armed.
bool EarlierWriter::await_timer() {
  const auto ready = [&] { return closed_ || timer_armed_; };
  std::unique_lock lock{timer_mutex_};
  if (config_.queue.shrink_delay.count() > 0 &&
      !timer_set_.wait_for(lock, config_.queue.shrink_delay, ready)) {
    const std::lock_guard ring_lock{mutex_};
    shrink();
  }
  timer_set_.wait(lock, ready);
  return !closed_;
}

std::size_t EarlierWriter::size() {
  const std::shared_lock lock{mutex_};
  return ring_.size();
}

// Returns how many packets are left.
std::size_t EarlierWriter::write_frame() {
  std::unique_lock lock{mutex_};
  while (!ring_.empty() && frame_.size() < config_.max_frame_messages) {
    bytes_ -= frame_.emplace_back(ring_.pop()).bytes().size();
  }
  if (config_.queue.shrink_delay.count() <= 0) shrink();
  const std::size_t left = ring_.size();
  lock.unlock();

  if (frame_.empty()) return left;
  framing_.append_frame(out_, frame_);
  sink_.write(out_);
  out_.clear();
  frame_.clear();
  return left;
}

void EarlierWriter::shrink() {
  if (ring_.empty() && ring_.capacity() > config_.queue.initial_capacity) {
    std::ignore = ring_.resize(config_.queue.initial_capacity);
  }
}

}  // namespace gyre::bench
