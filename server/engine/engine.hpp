#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/messages.hpp"
#include "server/engine/publish_sequence.hpp"
#include "server/runtime/completion.hpp"
#include "server/runtime/wakeups.hpp"
#include "util/expected.hpp"

// The interfaces behind the hub: a broker, which orders, stores and distributes publications, and a
// presence store.
//
// Every call may take time and may fail. Any thread may call, and arguments are borrowed only until
// the call returns. Calls that one thread makes for one channel take effect in order. The exception
// is a call that Redis rejects and that is then retried: see redis/router.hpp.
//
// A pattern is a prefix followed by `*`. It stands for all channels that start with the prefix.

namespace gyre {

/// The longest pattern that may be passed to a broker, with its `*`.
inline constexpr std::size_t kMaxPatternBytes = 255;

inline std::string_view prefix_of(std::string_view pattern) {
  return pattern.substr(0, pattern.size() - 1);
}

/// Why an engine call failed.
struct EngineError {
  enum class Kind {
    failure,        ///< The engine is down, slow or overloaded.
    full,           ///< A configured limit is reached. The caller is shown the message.
    over_limit,     ///< The same, for a map, which stays full until keys are removed.
    bad_request,    ///< The engine can never accept these arguments.
    not_available,  ///< The engine lacks this feature.
  };

  /// Whether the same call may succeed later.
  bool is_temporary() const { return kind == Kind::failure || kind == Kind::full; }

  std::string message;  ///< For the log.
  Kind kind = Kind::failure;
};

/// The error of a publication that was held back: see PublishSequence.
inline constexpr std::string_view kEarlierStepFailed = "an earlier publication has failed";

template <class T>
using EngineResult = Expected<T, EngineError>;

template <class T>
using EngineCompletion = Completion<EngineResult<T>>;

using SharedPublication = std::shared_ptr<const proto::Publication>;

/// How much of a channel's history is kept, and for how long.
struct Retention {
  std::size_t size = 0;  // With zero, the publication is not stored and gets no offset.
  std::chrono::seconds ttl{0};
  std::chrono::seconds meta_ttl{0};
};

/// Why a successful publish published nothing.
enum class Suppression { repeated_key, old_version };

/// Called before the publish completes, on any thread, and possibly under the broker's lock.
using SuppressionListener = std::function<void(Suppression)>;

struct PublishOptions {
  Retention retention;
  bool delta = false;  // Subscribers may be sent a delta from the previous publication.
  std::string idempotency_key;
  std::string version_epoch;  // Versions are compared only within one version epoch.
  std::chrono::seconds idempotency_ttl = std::chrono::minutes{5};
  bool reaches_patterns = false;      // The channel's namespace allows pattern subscriptions.
  SuppressionListener on_suppressed;  // May be empty.
  // The publisher did not ask for the key, so a broker that cannot keep it publishes all the same.
  bool is_key_derived = false;
  SequenceStep step;
};

struct HistoryQuery {
  // Zero returns only the stream's position, and a negative limit returns everything.
  int limit = 0;
  std::optional<proto::StreamPosition> since;
  bool reverse = false;
  std::chrono::seconds meta_ttl{0};
  /// Used instead of `since` when the caller only needs HistoryPage::continues() for this position.
  std::optional<proto::StreamPosition> compare_with;
  /// An engine that has to copy publications gives up after this many bytes. Zero is no limit.
  std::size_t max_bytes = 0;
};

struct HistoryPage {
  /// Whether the query's position belongs to this stream, so that it can be compared with `top`.
  bool continues(const proto::StreamPosition& position) const {
    return position.epoch == top.epoch || continues_earlier_epoch;
  }

  proto::StreamPosition top;
  /// Empty if the stream does not continue the epoch of `since`. The engine does not treat that as
  /// an error; the caller decides.
  std::vector<SharedPublication> publications;
  /// The query's position has an earlier epoch, but the stream is unchanged up to it. This is also
  /// set after an empty stream has expired, if the engine can tell that nothing was lost since.
  bool continues_earlier_epoch = false;
  /// Another server may have acknowledged publications that are missing here, although the epoch
  /// has not changed yet. No client may recover from such a page.
  bool may_be_incomplete = false;
  /// Set if the engine gave up at `max_bytes`: the bytes it had read. `publications` is then empty.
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

  // A gap has a publication only if the hub made it: the one that revealed a jump in offsets.
  SharedPublication publication;
  std::string epoch;                 // Set for a publication that has an offset.
  std::int64_t published_at_ms = 0;  // Unix time.
  bool delta = false;                // As in PublishOptions.
  // With `delta`: the previous publication if history still has it, or in a map the key's entry.
  SharedPublication previous;

  std::shared_ptr<const proto::ClientInfo> client;  // Who joined or left.

  // Set on a gap while delivery is still down. A gap without it follows when delivery resumes.
  bool ongoing = false;

  // A broker in this process reports each event once. It copies this flag from PublishOptions, and
  // the hub finds the patterns that match.
  bool reaches_patterns = false;
  // Any other broker reports a publication once for the channel, and once more for each pattern
  // that matches, with this set and no `previous`. A pattern's events may come on several threads
  // at once. A gap that has a pattern concerns only that pattern, and has no channel.
  std::string pattern;
};

class BrokerListener {
 public:
  /// Called on any thread, for one event of a channel at a time, in the channel's order. The broker
  /// holds the lock that defines that order, so this must only enqueue, and leave it to `wakeups`
  /// to wake the loops.
  virtual void on_event(ChannelEvent event, Wakeups& wakeups) = 0;

  /// Lets a broker in this process do without a record of its own subscriptions. Called on any
  /// thread, possibly under the broker's lock.
  virtual bool has_subscribers(std::string_view /*channel*/) const { return false; }

 protected:
  ~BrokerListener() = default;
};

class Broker {
 public:
  virtual ~Broker() = default;

  /// Call this once, before any other method. The listener must outlive all calls.
  virtual void start(BrokerListener& listener) = 0;

  /// Once this succeeds, the listener gets every later event of the channel. (It may get events of
  /// other channels too.) Subscriptions are not counted, so one unsubscribe() undoes them all.
  virtual void subscribe(std::string_view channel, EngineCompletion<Done> done) = 0;
  virtual void unsubscribe(std::string_view channel) = 0;

  /// The same for a pattern, which gets no joins or leaves. See ChannelEvent::reaches_patterns.
  // NOLINTNEXTLINE(*-unnecessary-value-param): a remote broker keeps `done`.
  virtual void subscribe_pattern(std::string_view /*pattern*/, EngineCompletion<Done> done) {
    done(Done{});
  }
  virtual void unsubscribe_pattern(std::string_view /*pattern*/) {}

  /// Assigns the offset, stores the publication and broadcasts it, atomically. The position is
  /// empty if it was not stored. A publish suppressed by its idempotency key or version succeeds.
  virtual void publish(std::string_view channel, proto::Publication publication,
                       const PublishOptions& options,
                       EngineCompletion<proto::StreamPosition> done) = 0;

  /// Publications may be in one PublishSequence if this gives the same number for each. If it gives
  /// none, the publisher must await each publication to keep their order through a failure.
  virtual std::optional<std::size_t> pipeline_of(std::string_view /*channel*/,
                                                 bool /*is_stored*/) const {
    return std::nullopt;
  }

  /// `kind` is `join` or `leave`. These are delivered at most once. A failure is only logged.
  virtual void publish_join_or_leave(ChannelEvent::Kind kind, std::string_view channel,
                                     const proto::ClientInfo& client) = 0;

  /// Creates the stream if there is none. A stream that was never published to is kept while the
  /// channel has subscribers, and for at most kEmptyStreamTtl after that or after the last read.
  virtual void history(std::string_view channel, const HistoryQuery& query,
                       EngineCompletion<HistoryPage> done) = 0;

  /// Drops the publications and keeps the position.
  virtual void remove_history(std::string_view channel, EngineCompletion<Done> done) = 0;
};

/// Some of the clients in a channel, in no particular order.
struct PresencePage {
  /// A good limit for reading a whole presence.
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

  /// Adds or replaces the entry for the client id `client.client`.
  virtual void add(std::string_view channel, const proto::ClientInfo& client,
                   EngineCompletion<Done> done) = 0;
  virtual void remove(std::string_view channel, std::string_view client_id,
                      EngineCompletion<Done> done) = 0;
  /// Gives at most `limit` clients, which must be above zero, and may give fewer on any page. Pass
  /// an empty cursor for the first page. Another kind of store's cursor is a `bad_request`. A
  /// client that is present throughout the listing appears on at least one page.
  virtual void list(std::string_view channel, std::string_view cursor, std::size_t limit,
                    EngineCompletion<PresencePage> done) = 0;
  virtual void stats(std::string_view channel, EngineCompletion<PresenceStats> done) = 0;
};

}  // namespace gyre
