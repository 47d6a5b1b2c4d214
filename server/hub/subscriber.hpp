#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "config/sections/channel.hpp"
#include "proto/messages.hpp"
#include "server/hub/delivery.hpp"
#include "server/hub/push_batch.hpp"
#include "server/hub/stream_cursor.hpp"
#include "server/hub/tag_filters.hpp"
#include "server/metrics/labels.hpp"
#include "server/runtime/loop.hpp"
#include "server/trace/tracer.hpp"
#include "writer/writer.hpp"

namespace gyre {

class Fanout;
class SentCounter;
struct LiveChannel;

/// The receiving end of one subscription. It decides which of a channel's events its connection
/// gets, and in which style. Events that arrive between Hub::attach() and start_delivery() are held
/// back.
///
/// A positioned subscriber that is behind its stream starts by replaying. Its owner then gives it
/// the publications from history, and those that arrive meanwhile do not overtake them.
///
/// Threads: its loop's. Ownership: borrows the writer. Detach it before destroying it.
class Subscriber {
 public:
  struct StartOptions {
    /// If set, every offset after it is delivered in order, or on_fault() is called.
    std::optional<proto::StreamPosition> position;
    /// The client has just been sent all that it lacked up to `position`.
    bool recovered = false;
    /// The publications after `position` are given to replay(), until go_live() is called.
    bool replays = false;
    bool join_leave = false;
    bool compact = false;
    bool delta = false;
    /// With `delta`: the offset of the payload that the client has just been sent, if any.
    std::uint64_t delta_base_offset = 0;
    TagFilters filters;
  };

  enum class Fault {
    insufficient_state,  ///< It has missed something, or may have.
    unencodable,         ///< A JSON connection met a payload that is not JSON.
  };

  Subscriber(Writer& writer, Dialect dialect, metrics::Transport transport = {});
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;

  /// Delivers the events that were held back, and from then on each as it arrives.
  void start_delivery(StartOptions start, const config::ChannelOptions& options);

  /// Continues from `other`, a subscriber to the same channel: from its position, and with the
  /// events that it has not been given.
  void take_over_from(const Subscriber& other);

  /// Only enqueues, so the list of subscribers never changes while it is being walked.
  void deliver(DeliveryRun& run, const DeliveryTime& time, SentCounter& sent);

  /// Delivers what waits in the channel's backlog now, which may call on_fault(). Call it before
  /// sending anything that must not overtake the events that this loop has received.
  void catch_up();

  /// Gives the writer what a batch or `slow_consumer` is holding back.
  void flush_batch();

  // These five are for a subscriber that is replaying.

  /// From now on, arriving publications that have an offset are held back like any other.
  void hold_stream() { holds_stream_ = true; }
  /// Drops those, and any that arrive from now on, since the next read of history finds them.
  void drop_stream();
  /// Delivers a publication from history as if it had just arrived.
  void replay(const Delivery& publication);
  void skip_to(proto::StreamPosition position);
  /// Delivers what was held back. Call it once replay() has reached the top that was read after the
  /// last hold_stream().
  void go_live();

  /// Stops delivering, and calls on_fault().
  void fail(Fault fault);

  bool attached() const { return fanout_ != nullptr; }
  bool live() const { return state_ == State::live; }
  bool is_replaying() const { return state_ == State::replaying; }
  bool has_failed() const { return state_ == State::failed; }
  bool gets_deltas() const;
  /// Whether its position has never been past offset 0.
  bool has_had_nothing() const { return position().offset == 0 && !has_gone_back_; }
  /// Whether it tells its client of a gap and goes on, where others end. A plain event stream does,
  /// since its client cannot subscribe again.
  bool survives_gaps() const { return style_.dialect == Dialect::plain_events; }
  // These two require attached().
  Loop& loop() const;
  LiveChannel& live_channel() const;

  const StreamCursor& cursor() const { return cursor_; }
  bool positioned() const { return cursor_.is_set(); }
  const proto::StreamPosition& position() const { return cursor_.position(); }

 protected:
  ~Subscriber();

  /// The connection that it delivers to. Both are empty if that is not a client.
  struct Recipient {
    std::string_view client_id;
    std::string_view user;
  };
  virtual Recipient recipient() const { return {}; }

  void mark_position_checked(TimePoint now) { cursor_.mark_checked(now); }

  // These two change what start_delivery() was given, for the events that are delivered from now
  // on.
  void set_join_leave(bool on) { join_leave_ = on; }
  void set_server_filters(std::vector<proto::SharedFilter> filters);

  // These two deliver again after a fault.
  void restart_by_replay();
  void restart_without_position();
  /// Called in place of on_fault(), if survives_gaps(), for a loss that history cannot make up.
  virtual void on_loss() {}
  /// It is called in the middle of a fan-out, so it must not detach any subscriber.
  virtual void on_fault(Fault fault) = 0;

  /// Receives each event that arrives before start_delivery(). It must not detach any subscriber
  /// either.
  virtual void hold(const SharedParcel& parcel);

 private:
  friend class Fanout;
  friend class GapNotifier;
  friend class Hub;

  enum class State : std::uint8_t { holding, replaying, live, failed };
  struct Held;
  struct Processing;

  void enter(State state);
  void deliver_or_hold(const SharedParcel& parcel, const DeliveryTime& time);
  bool can_take_whole_run(const DeliveryRun& run, const DeliveryTime& time) const;
  bool is_excluded_from(const Delivery& delivery) const;
  void deliver(const Delivery& delivery, const DeliveryTime& time);
  void on_gap();
  void notify_of_gap();
  void process(const Delivery& publication);
  void push(const Delivery& delivery, PushStyle style);

  // These record only publications, and only while a trace is running.
  void trace_delivery(const Delivery& delivery) const;
  void trace_skip(const Delivery& delivery, std::string_view reason) const;
  void trace(TraceEvent::Kind kind, const Delivery& delivery, std::string_view reason) const;
  SkipListener skip_listener_for(const char* option) const;
  void record(TraceEvent event) const;

  // The members that a fan-out reads come first, so that they are prefetched together.
  Writer& writer_;
  std::uint64_t attached_at_sequence_ = 0;  // Events up to this one are ignored.
  [[no_unique_address]] StreamCursor cursor_;
  State state_ = State::holding;
  PushStyle style_;
  const metrics::Transport transport_;
  bool plain_ = false;  // Live, with no `processing_`.
  bool join_leave_ : 1 = false;
  bool may_skip_ : 1 = false;       // Its namespace asked to skip, so it is not told of gaps.
  bool counted_ : 1 = false;        // Hub::mark_subscribed() has counted it.
  bool holds_stream_ : 1 = false;   // See hold_stream().
  bool has_gone_back_ : 1 = false;  // skip_to() has lowered its offset.
  std::uint32_t index_ = 0;         // Its place in the fan-out's list.
  std::uint32_t runs_ahead_ = 0;    // Runs of the backlog that it got ahead of the pass.

  std::unique_ptr<Processing> processing_;  // Null if events go to the writer as they are.
  std::unique_ptr<Held> held_;
  Fanout* fanout_ = nullptr;
};

}  // namespace gyre
