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
/// Handshakes that have begun go first, so that no signature is wasted. Among the others the newest
/// goes first: under overload its peer is the furthest from timing out, and a caller that arrives
/// after a burst does not wait behind it. The oldest is refused as soon as it is clear that it
/// cannot begin in time.
///
/// Threads: that loop's. Ownership: shared by the listener and by the entries, which may outlive
/// it.
class HandshakeQueue : public std::enable_shared_from_this<HandshakeQueue> {
 public:
  /// A handshake must begin within this time of the accept. An HTTP connection has 10 s for its
  /// first request, and needs the rest of them to finish the handshake and send that request.
  static constexpr std::chrono::seconds kMaxWait{8};
  /// How long a handshake that has begun keeps its memory if others are waiting for it.
  static constexpr std::chrono::seconds kTimeToFinish{2};

  /// Estimates of OpenSSL's memory for a handshake after and before the ClientHello is answered.
  /// The second is larger because OpenSSL allocates whatever length the hello declares.
  static constexpr std::size_t kAnsweredBytes = std::size_t{48} << 10;
  static constexpr std::size_t kUnansweredBytes = std::size_t{224} << 10;

  class Handshake {
   public:
    /// Does the next step of the handshake. May destroy the entry.
    virtual void on_turn() = 0;
    /// Must destroy the entry.
    virtual void on_refused(std::string_view reason) = 0;

   protected:
    ~Handshake() = default;
  };

  /// A handshake's place in the queue, from the accept until the handshake ends.
  class Entry : public ListHook {
   public:
    Entry(std::shared_ptr<HandshakeQueue> queue, Handshake& handshake);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    /// Call when the peer has sent something. Either on_turn() or on_refused() follows.
    void await_turn();

    /// Call from on_turn() once the ClientHello has been answered.
    void mark_answered();
    bool is_answered() const { return bytes_ == kAnsweredBytes; }

   private:
    friend class HandshakeQueue;

    void set_bytes(std::size_t bytes);

    const std::shared_ptr<HandshakeQueue> queue_;
    Handshake& handshake_;
    TimePoint deadline_;  // First the deadline to begin, then the deadline to finish.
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
  bool evict_stalled();
  void begin_newest();

  Loop& loop_;
  const std::size_t max_bytes_;
  std::multimap<TimePoint, Entry*> waiting_;  // Not yet begun, by deadline.
  IntrusiveList<Entry> begun_;                // The oldest first.
  IntrusiveList<Timer> runnable_;             // Handshakes that have begun and have input.
  std::size_t bytes_ = 0;
  Duration average_cost_{};       // The average loop time of a whole handshake.
  Duration time_since_answer_{};  // Time spent on handshakes since the last answer.
  Timer job_{Waker::to<&HandshakeQueue::run_slice>(*this)};
};

}  // namespace gyre
