#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/messages.hpp"
#include "server/runtime/completion.hpp"
#include "server/runtime/wakeups.hpp"
#include "util/expected.hpp"

// What stands behind the hub: a broker, which orders, stores and distributes publications, and a
// presence store. Every call may take time and may fail. Any thread may make one; arguments are
// borrowed only until it returns; calls made by one thread for one channel take effect in order,
// but for one that Redis turns away and that is sent again: see redis/router.hpp.

namespace gyre {

/// The engine could not do it. The text is for the log.
struct EngineError {
  /// The first two may pass, so they are worth another try. With `full`, the caller is told why.
  enum class Kind { failure, full, bad_request, not_available };

  std::string message;
  Kind kind = Kind::failure;
};

template <class T>
using EngineResult = Expected<T, EngineError>;

template <class T>
using EngineCompletion = Completion<EngineResult<T>>;

using SharedPublication = std::shared_ptr<const proto::Publication>;

/// How a channel's stream is kept.
struct Retention {
  std::size_t size = 0;  // Zero: the publication is not stored and gets no offset.
  std::chrono::seconds ttl{0};
  std::chrono::seconds meta_ttl{0};
};

struct PublishOptions {
  Retention retention;
  bool delta = false;  // Subscribers may be sent a delta from the previous publication.
  std::string idempotency_key;
  std::string version_epoch;  // Qualifies the publication's `version`.
  std::chrono::seconds idempotency_ttl = std::chrono::minutes{5};
};

struct HistoryQuery {
  int limit = 0;  // Zero: only the position. Negative: all.
  std::optional<proto::StreamPosition> since;
  bool reverse = false;
  std::chrono::seconds meta_ttl{0};
  /// In place of `since`: a position that is only compared with the stream, for continues().
  std::optional<proto::StreamPosition> compare_with;
  /// An engine that has to copy publications gives up once it has read more. Zero: no bound.
  std::size_t max_bytes = 0;
};

struct HistoryPage {
  /// Whether the query's position counts in this stream, so that its offset compares with `top`.
  bool continues(const proto::StreamPosition& position) const {
    return position.epoch == top.epoch || continues_earlier_epoch;
  }

  proto::StreamPosition top;
  /// Empty if `since` has an epoch that the stream does not continue. Refusing is the caller's job.
  std::vector<SharedPublication> publications;
  /// The query's position is of an earlier epoch, and up to it the stream is still the same. That
  /// includes an empty stream that has gone, if the engine can tell that nothing was lost since.
  bool continues_earlier_epoch = false;
  /// Publications may have been acknowledged elsewhere that the epoch does not show yet, so nobody
  /// can recover.
  bool may_be_incomplete = false;
  /// How much had been read, if the engine gave up at `max_bytes`. There are no publications then.
  std::optional<std::size_t> gave_up_at_bytes;
};

/// Something that happened in a channel, as the broker reports it.
struct ChannelEvent {
  enum class Kind {
    publication,
    join,
    leave,
    gap,  // Publications may have been lost here.
  };

  Kind kind = Kind::publication;
  std::string channel;

  // Only the hub makes a gap that has one: it is the publication that showed a jump in offsets.
  SharedPublication publication;
  std::string epoch;                 // Of a publication with an offset.
  std::int64_t published_at_ms = 0;  // Unix time.
  bool delta = false;                // As in PublishOptions.
  SharedPublication previous;        // With `delta`: the one before it in history, if still kept.

  std::shared_ptr<const proto::ClientInfo> client;  // Who joined or left.

  // Of a gap: delivery is still down. A gap without this follows once it is back.
  bool ongoing = false;
};

class BrokerListener {
 public:
  /// Called on any thread, one event of a channel at a time, in the channel's order. The broker
  /// holds the lock that makes that order, so this only queues, and leaves waking to `wakeups`.
  virtual void on_event(ChannelEvent event, Wakeups& wakeups) = 0;

  /// For a broker in this process, which need not remember subscribe() itself. Called on any
  /// thread, perhaps under the broker's lock.
  virtual bool has_subscribers(std::string_view /*channel*/) const { return false; }

 protected:
  ~BrokerListener() = default;
};

class Broker {
 public:
  virtual ~Broker() = default;

  /// Once, before any other call. The listener outlives the last of them.
  virtual void start(BrokerListener& listener) = 0;

  /// Once this succeeds, the listener gets every later event of the channel. (It may get events
  /// of other channels too.) Repeating it is harmless; one unsubscribe() undoes all.
  virtual void subscribe(std::string_view channel, EngineCompletion<Done> done) = 0;
  virtual void unsubscribe(std::string_view channel) = 0;

  /// Gives the publication its offset, stores it and announces it, as one step. The position is
  /// empty if it was not stored. A publish suppressed by key or version is a success.
  virtual void publish(std::string_view channel, proto::Publication publication,
                       const PublishOptions& options,
                       EngineCompletion<proto::StreamPosition> done) = 0;

  /// At most once; a failure is logged.
  virtual void publish_join(std::string_view channel, const proto::ClientInfo& client) = 0;
  virtual void publish_leave(std::string_view channel, const proto::ClientInfo& client) = 0;

  /// Creates the stream if there is none. Until it is published to, it lasts only while the
  /// channel is subscribed to, and for kEmptyStreamTtl at most after that or after the last read.
  virtual void history(std::string_view channel, const HistoryQuery& query,
                       EngineCompletion<HistoryPage> done) = 0;

  /// Drops the publications and keeps the position.
  virtual void remove_history(std::string_view channel, EngineCompletion<Done> done) = 0;
};

/// Some of the clients in a channel, in no order.
struct PresencePage {
  /// About so many make a page, however large the channel is.
  static constexpr std::size_t kClients = 256;

  std::vector<std::shared_ptr<const proto::ClientInfo>> clients;
  std::string next;  ///< The cursor of the next page. Empty if this is the last.
};

struct PresenceStats {
  std::uint32_t clients = 0;
  std::uint32_t users = 0;
};

class PresenceStore {
 public:
  virtual ~PresenceStore() = default;

  /// Adds the entry of `client.client`, or rewrites it.
  virtual void add(std::string_view channel, const proto::ClientInfo& client,
                   EngineCompletion<Done> done) = 0;
  virtual void remove(std::string_view channel, std::string_view client_id,
                      EngineCompletion<Done> done) = 0;
  /// The first page has the empty cursor. A client that is present from the first page to the last
  /// is on at least one of them.
  virtual void list(std::string_view channel, std::string_view cursor,
                    EngineCompletion<PresencePage> done) = 0;
  virtual void stats(std::string_view channel, EngineCompletion<PresenceStats> done) = 0;
};

}  // namespace gyre
