#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "server/runtime/loop.hpp"

namespace gyre {

/// Decides in which order one loop works on the TLS handshakes of one listener, and which of them
/// it refuses.
///
/// Handshakes that have begun go first, so that no signature is wasted. Of the others the newest
/// goes first: under overload its peer has the most patience left, and a caller that comes after a
/// crowd does not wait for it. The oldest is refused as soon as it is clear that its turn would
/// come too late.
///
/// Threads: that loop's.
class HandshakeQueue {
 public:
  /// How long after its accept a handshake may begin. The rest of an HTTP connection's first 10 s
  /// is for finishing it and for the request.
  static constexpr std::chrono::seconds kMaxWait{8};
  /// How long a handshake that has begun keeps its memory if others are waiting for it.
  static constexpr std::chrono::seconds kTimeToFinish{2};

  /// About what OpenSSL holds for a handshake, and for one whose hello is not whole yet: it
  /// allocates the length that a hello declares.
  static constexpr std::size_t kAnsweredBytes = std::size_t{48} << 10;
  static constexpr std::size_t kUnansweredBytes = std::size_t{224} << 10;

  class Handshake {
   public:
    /// May destroy the entry.
    virtual void on_turn() = 0;
    /// Must destroy the entry.
    virtual void on_refused(std::string_view reason) = 0;

   protected:
    ~Handshake() = default;
  };

  /// A handshake's place, from the accept until it is over.
  class Entry : public ListHook {
   public:
    Entry(std::shared_ptr<HandshakeQueue> queue, Handshake& handshake);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    /// The peer has sent something. One of the two calls follows.
    void await_turn();

    /// To be called from on_turn() once the peer's hello has been answered.
    void mark_answered();
    bool is_answered() const { return bytes_ == kAnsweredBytes; }

   private:
    friend class HandshakeQueue;

    void set_bytes(std::size_t bytes);

    const std::shared_ptr<HandshakeQueue> queue_;
    Handshake& handshake_;
    TimePoint deadline_;  // For beginning, and then for finishing.
    Timer turn_{Waker::to<&Handshake::on_turn>(handshake_)};
    std::optional<std::multimap<TimePoint, Entry*>::iterator> position_;
    std::size_t bytes_ = 0;
  };

  /// No handshake begins while those that have begun hold `max_bytes`.
  HandshakeQueue(Loop& loop, std::size_t max_bytes) : loop_{loop}, max_bytes_{max_bytes} {}

  Loop& loop() const { return loop_; }

 private:
  void run_slice();
  bool run_step();
  bool is_oldest_too_late() const;
  bool make_room();
  void begin_newest();

  Loop& loop_;
  const std::size_t max_bytes_;
  std::multimap<TimePoint, Entry*> waiting_;  // Yet to begin, by deadline.
  IntrusiveList<Entry> begun_;                // The oldest first.
  IntrusiveList<Timer> turns_;                // Of those that have begun and have input.
  std::size_t bytes_ = 0;
  Duration cost_{};               // The loop's time for one whole handshake.
  Duration time_since_answer_{};  // What it has spent on handshakes since the last answer.
  Timer job_{Waker::to<&HandshakeQueue::run_slice>(*this)};
};

}  // namespace gyre
