// The product's Writer against the earlier design, from a producer's encoding to the system call.
//
// Producers hash each message of 256 bytes, and a consumer thread makes one write to /dev/null for
// each frame. A number in a case's name is the messages per frame, of which Simple has 1. Delay and
// Timer collect for 100 µs, Shrink has a shrink delay of 10 ms, and Many8 enqueues eight messages
// at a time into frames of 16.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "bench/queues/comparison.hpp"
#include "bench/queues/earlier_writer.hpp"
#include "bench/queues/thread_group.hpp"
#include "bench/queues/traffic.hpp"
#include "writer/writer.hpp"

namespace gyre::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMessageBytes = 256;
constexpr std::size_t kAll = WriterConfig::kUnlimited;

struct Case {
  const char* name;
  std::size_t frame;
  std::chrono::nanoseconds delay{0};
  bool timer = false;
  std::chrono::nanoseconds shrink_delay{0};
  bool many = false;

  WriterConfig config() const {
    return {.max_queue_bytes = kAll,
            .max_frame_messages = frame,
            .write_delay = delay,
            .write_with_timer = timer,
            .queue = {.initial_capacity = 16, .shrink_delay = shrink_delay},
            // One system call per frame, as in the earlier design.
            .write_bytes = 1};
  }
};

constexpr std::array<Case, 10> kCases{{
    {"Simple", 1},
    {"Batched16", 16},
    {"Batched64", 64},
    {"Unlimited", kAll},
    {"DelayBatch16", 16, 100us},
    {"Timer16", 16, 100us, true},
    {"TimerUnlimited", kAll, 100us, true},
    {"TimerShrink16", 16, 100us, true, 10ms},
    {"BatchedMany8", 16, 0us, false, 0ms, true},
    {"TimerMany8", 16, 100us, true, 0ms, true},
}};

class Concatenation final : public Framing {
 public:
  void append_frame(std::string& out, std::span<const Packet> packets) const override {
    for (const Packet& packet : packets) out += packet.bytes();
  }
};

/// Writes to /dev/null, and tells when a whole batch has gone there.
class NullDevice final : public Sink {
 public:
  NullDevice() {
    if (file_ < 0) throw std::system_error{errno, std::generic_category(), "/dev/null"};
  }
  ~NullDevice() { ::close(file_); }

  std::optional<std::size_t> write(std::string_view bytes) override {
    benchmark::DoNotOptimize(::write(file_, bytes.data(), bytes.size()));
    written_ += bytes.size();
    if (written_ % (kBatch * kMessageBytes) == 0) {
      const std::lock_guard lock{mutex_};
      batch_written_ = true;
      changed_.notify_one();
    }
    return bytes.size();
  }
  void await_writable() override {}

  bool await_batch() {
    std::unique_lock lock{mutex_};
    return changed_.wait_for(lock, 10s, [&] { return std::exchange(batch_written_, false); });
  }

 private:
  const int file_ = ::open("/dev/null", O_WRONLY | O_CLOEXEC);
  std::size_t written_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool batch_written_ = false;
};

/// A Writer with a thread for its consumer, which sleeps on a condition variable as its rival's
/// does.
class HostedWriter final : WriterHost {
 public:
  HostedWriter(const WriterConfig& config, const Framing& framing, Sink& sink)
      : writer_{config, framing, sink, *this} {}
  ~HostedWriter() { raise(stopping_); }

  bool enqueue(Packet packet) { return writer_.enqueue(std::move(packet)); }
  bool enqueue_many(std::span<Packet> packets) { return writer_.enqueue_many(packets); }

 private:
  void request_poll() override { raise(poll_requested_); }
  bool on_consumer_thread() const override {
    return std::this_thread::get_id() == thread_.get_id();
  }
  void set_timer(TimePoint when) override { alarm_ = when; }
  TimePoint now() const override { return std::chrono::steady_clock::now(); }
  FlushScratch& scratch() override { return scratch_; }
  // A writer that has ended shows as a batch that never arrives.
  void on_writer_event(WriterEvent /*event*/) override {}

  void raise(bool& flag) {
    {
      const std::lock_guard lock{mutex_};
      flag = true;
    }
    raised_.notify_one();
  }

  void consume() {
    const auto called = [&] { return stopping_ || poll_requested_; };
    for (;;) {
      std::unique_lock lock{mutex_};
      if (!alarm_) {
        raised_.wait(lock, called);
      } else if (*alarm_ > now()) {
        raised_.wait_until(lock, *alarm_, called);
      }
      if (stopping_) return;
      const bool poll = std::exchange(poll_requested_, false);
      lock.unlock();

      if (poll) writer_.poll();
      if (alarm_ && *alarm_ <= now()) {
        alarm_.reset();
        writer_.on_timer();
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable raised_;
  bool poll_requested_ = false;
  bool stopping_ = false;
  std::optional<TimePoint> alarm_;
  FlushScratch scratch_;
  Writer writer_;
  std::jthread thread_{[this] { consume(); }};
};

/// Hands out messages at the cost of hashing them, a stand-in for encoding.
class alignas(64) Encoder {
 public:
  Encoder() {
    for (std::size_t i = 0; i < messages_.size(); ++i) {
      messages_[i] = Packet::messages(std::string(kMessageBytes, static_cast<char>(i)));
    }
  }

  Packet next() {
    const Packet& message = messages_[next_++ % messages_.size()];
    std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
    for (const char byte : message.bytes()) {
      hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    }
    benchmark::DoNotOptimize(hash);
    return message;
  }

 private:
  std::array<Packet, 256> messages_;
  std::size_t next_ = 0;
};

template <class Design>
void produce(Design& writer, Encoder& encoder, int count, bool many) {
  if (!many) {
    for (int i = 0; i < count; ++i) writer.enqueue(encoder.next());
    return;
  }
  std::array<Packet, 8> packets;
  for (int i = 0; i < count; i += static_cast<int>(packets.size())) {
    for (Packet& packet : packets) packet = encoder.next();
    writer.enqueue_many(packets);
  }
}

template <class Design>
Contender to_null_device(const char* name, Case mode, int producers) {
  return {name, [=](benchmark::State& state) {
            const WriterConfig config = mode.config();
            const Concatenation framing;
            NullDevice device;
            Design writer{config, framing, device};
            std::vector<Encoder> encoders(producers);
            ThreadGroup workers{producers, [&](int index) {
                                  produce(writer, encoders[index], kBatch / producers, mode.many);
                                }};
            for ([[maybe_unused]] auto _ : state) {
              workers.run();
              if (!device.await_batch()) return state.SkipWithError("messages were lost");
            }
          }};
}

// What no writer can go below with one producer.
void encode_only(benchmark::State& state) {
  Encoder encoder;
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(encoder.next());
}

}  // namespace

void add_writer_comparisons(Comparisons& comparisons) {
  comparisons.push_back({"WriterQueue", "encoding_alone", {{"gyre", encode_only}}});
  for (const Case& mode : kCases) {
    for (const int producers : {1, 8}) {
      comparisons.push_back({"WriterQueue",
                             std::string{mode.name} + "/" + std::to_string(producers) + "P",
                             {to_null_device<HostedWriter>("gyre", mode, producers),
                              to_null_device<EarlierWriter>("earlier", mode, producers)},
                             kBatch});
    }
  }
}

}  // namespace gyre::bench
