#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "config/sections/channel.hpp"
#include "proto/messages.hpp"
#include "server/hub/delivery.hpp"
#include "server/metrics/labels.hpp"
#include "server/runtime/loop.hpp"
#include "writer/writer.hpp"

namespace gyre {

class Batch;
class Fanout;
class Latest;
class SentCounter;
struct LiveChannel;

/// What holds for all the subscribers during one run.
struct Moment {
  TimePoint now;
  /// Unix ms. A publication older than this lags too far for a positioned subscriber.
  std::int64_t oldest_acceptable = 0;
};

/// The receiving end of one subscription: decides what of a channel's events its connection gets,
/// and in which style. Between Hub::attach() and go_live() it holds them back.
///
/// Threads: its loop's. Ownership: borrows the writer. Detach it before destroying it.
class Subscriber {
 public:
  struct Terms {
    /// From here on every offset arrives in order, or on_fault() says otherwise.
    std::optional<proto::StreamPosition> position;
    /// The client has just been sent all that it lacked up to `position`.
    bool recovered = false;
    bool join_leave = false;
    bool compact = false;
    bool delta = false;
    /// With `delta`: the offset of the payload that the client has just been sent, if any.
    std::uint64_t held_offset = 0;
    std::unique_ptr<const proto::FilterNode> filter;
    /// Recovered publications that are to follow the reply as pushes. Not for go_live().
    std::vector<proto::SharedPublication> missed;
  };

  enum class Fault {
    insufficient_state,  ///< It has missed something, or may have.
    unencodable,         ///< A JSON connection met a payload that is not JSON.
  };

  Subscriber(Loop& loop, Writer& writer, Dialect dialect, metrics::Transport transport = {});
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;

  /// Starts delivering, with what was held back.
  void go_live(Terms terms, const config::ChannelOptions& options);

  /// Takes on the position of `other`, of the same channel, and the events it has not been given.
  void succeed(const Subscriber& other);

  /// Only enqueues, so the list of subscribers never changes while it is being walked.
  void deliver(Run& run, const Moment& moment, SentCounter& sent);

  /// Delivers now what still waits in its channel's backlog, which may be a fault. Whatever must
  /// not overtake the events that its loop has received calls this first.
  void catch_up();

  /// Gives the writer what a batch or `slow_consumer` is holding back.
  void flush_batch();

  Loop& loop() const { return loop_; }
  bool attached() const { return fanout_ != nullptr; }
  bool live() const { return state_ == State::live; }
  LiveChannel& live_channel() const;

  bool positioned() const { return positioned_; }
  const proto::StreamPosition& position() const { return position_; }
  /// When the position was last known to be right.
  TimePoint position_seen() const { return position_seen_; }

 protected:
  ~Subscriber();

  void see_position(TimePoint now) { position_seen_ = now; }

  /// Stops delivering, for good, and reports it.
  void fail(Fault fault);
  /// Comes in the middle of a fan-out: it must not detach anything.
  virtual void on_fault(Fault fault) = 0;

  /// Takes each event that comes before go_live(). It must not detach anything either.
  virtual void hold(const SharedParcel& parcel);

 private:
  friend class Fanout;
  friend class Fanouts;
  friend class GapNotifier;
  friend class Hub;

  enum class State : std::uint8_t { holding, live, failed };
  struct Held;

  bool takes_whole(const Run& run, const Moment& moment) const;
  void deliver(const Delivery& delivery, const Moment& moment);
  void on_gap();
  void notify_of_gap();
  bool advance(const Delivery& delivery, const Moment& moment);
  void push(const Delivery& delivery, PushStyle style);

  // What a fan-out reads comes first.
  Writer& writer_;
  std::uint64_t since_ = 0;  // The sequence of the last event from before its time.
  State state_ = State::holding;
  PushStyle style_;
  const metrics::Transport transport_;
  bool plain_ = false;  // Live, with no filter, deltas, batch or skipping.
  bool positioned_ = false;
  bool join_leave_ : 1 = false;
  bool delta_ : 1 = false;
  bool may_rewind_ : 1 = false;   // A predecessor may be owed what lies before the position.
  bool may_skip_ : 1 = false;     // Its namespace asked to skip, so it is not told of gaps.
  bool counted_ : 1 = false;      // In the hub's figures.
  std::uint32_t index_ = 0;       // In the fan-out's list.
  std::uint32_t runs_ahead_ = 0;  // Of the backlog, which it has had before the pass brought them.
  proto::StreamPosition position_;
  TimePoint position_seen_;

  PayloadId client_has_;
  std::unique_ptr<const proto::FilterNode> filter_;
  std::unique_ptr<Batch> batch_;
  std::unique_ptr<Latest> latest_;
  std::unique_ptr<Held> held_;

  Loop& loop_;
  Fanout* fanout_ = nullptr;
};

}  // namespace gyre
