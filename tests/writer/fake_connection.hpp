#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/manual_clock.hpp"
#include "writer/writer.hpp"

namespace gyre::testing {

/// Frames look like `[a,b,c]`.
class Brackets final : public Framing {
 public:
  void append_frame(std::string& out, std::span<const Packet> packets) const override {
    char before = '[';
    for (const Packet& packet : packets) {
      out += std::exchange(before, ',');
      out += packet.bytes();
    }
    out += ']';
  }

  FrameRest start_frame(std::string& out, const Packet& large) const override {
    out.append("[").append(large.prefix());
    return {large.bytes(), "]"};
  }
};

/// A Writer with all around it: a peer that takes as many bytes as it is told to, a loop that turns
/// only when told to, and a manual clock. The thread that makes it is the consumer.
class FakeConnection final : Sink, WriterHost {
 public:
  static constexpr std::size_t kPlenty = std::size_t{1} << 40;

  explicit FakeConnection(const WriterConfig& config = {})
      : config_{config}, writer_{config_, framing_, *this, *this} {}

  Writer& writer() { return writer_; }

  /// Enqueues each character as a message; false if one was refused.
  bool enqueue_each(std::string_view letters) {
    return std::ranges::all_of(letters, [&](char letter) { return enqueue({&letter, 1}); });
  }
  bool enqueue(std::string_view message) { return writer_.enqueue(Packet::messages(message)); }

  /// Serves the writer's requests until it has none for the present.
  void turn() {
    for (;;) {
      if (poll_requested_.exchange(false)) {
        writer_.poll();
      } else if (timer_ && *timer_ <= now()) {
        timer_.reset();
        writer_.on_timer();
      } else {
        return;
      }
    }
  }

  /// Lets time go by, with every timer on time.
  void pass(Duration duration) {
    const TimePoint end = now() + duration;
    for (turn(); now() < end; turn()) clock_.advance(std::min(end, timer_.value_or(end)) - now());
  }

  /// Sets `room`, and tells the writer if it has asked.
  void announce_room(std::size_t bytes) {
    room = bytes;
    if (std::exchange(awaiting_writable_, false)) writer_.on_writable();
    turn();
  }

  /// What the peer has got since the last call.
  std::string received() { return std::exchange(received_, {}); }

  bool has_timer() const { return timer_.has_value(); }
  bool scratch_is_clean() const { return scratch_.packets.empty() && scratch_.bytes.empty(); }

  std::size_t room = kPlenty;    ///< How many more bytes the peer takes.
  std::size_t spare_buffer = 0;  ///< It takes this many more while its buffer is not limited.
  std::size_t withheld_bytes = 0;
  bool is_broken = false;

  std::vector<WriterEvent> events;
  int writes = 0;
  std::atomic<int> poll_requests = 0;
  bool buffer_is_limited = false;

 private:
  std::optional<std::size_t> write(std::string_view bytes) override {
    ++writes;
    if (is_broken) return std::nullopt;
    if (!buffer_is_limited) room += std::exchange(spare_buffer, 0);
    const std::string_view taken = bytes.substr(0, room);
    room -= taken.size();
    received_ += taken;
    return taken.size();
  }

  void await_writable() override {
    if (std::exchange(awaiting_writable_, true)) throw std::logic_error{"awaited room twice"};
  }

  void limit_send_buffer(bool on) override { buffer_is_limited = on; }
  std::size_t withheld_capacity() const override { return withheld_bytes; }

  void request_poll() override {
    ++poll_requests;
    poll_requested_ = true;
  }
  bool on_consumer_thread() const override { return std::this_thread::get_id() == consumer_; }
  void set_timer(TimePoint when) override { timer_ = when; }
  TimePoint now() const override { return clock_.now(); }
  FlushScratch& scratch() override { return scratch_; }
  void on_writer_event(WriterEvent event) override { events.push_back(event); }

  bool awaiting_writable_ = false;
  std::string received_;

  const std::thread::id consumer_ = std::this_thread::get_id();
  ManualClock clock_;
  std::atomic<bool> poll_requested_ = false;
  std::optional<TimePoint> timer_;
  FlushScratch scratch_;

  WriterConfig config_;
  Brackets framing_;
  Writer writer_;
};

/// The four flush modes, for tests that must hold in all of them.
inline std::vector<WriterConfig> every_flush_mode(WriterConfig base = {}) {
  std::vector modes(4, base);
  modes[0].max_frame_messages = 1;
  modes[2].write_delay = modes[3].write_delay = std::chrono::milliseconds{10};
  modes[3].write_with_timer = true;
  return modes;
}

/// The messages of a run of frames, each followed by a space.
inline std::string unframed(std::string frames) {
  std::erase(frames, '[');
  std::ranges::replace_if(frames, [](char c) { return c == ',' || c == ']'; }, ' ');
  return frames;
}

}  // namespace gyre::testing
