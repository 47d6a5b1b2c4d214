#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/sections/rate_limit.hpp"
#include "server/engine/engine.hpp"

// What an engine outside the process offers besides a broker and a presence store. The rules of
// engine.hpp apply here too, and every call completes within the engine's own timeout.

namespace gyre {

class MapStore;
class OccupancyStore;

/// Receives node messages on any thread, under no lock, one call at a time. It must not block.
class ControlListener {
 public:
  virtual void on_control(std::string_view message) = 0;
  /// The connection to the engine works again. Messages may have been lost while it was down.
  virtual void on_control_gap() = 0;

 protected:
  ~ControlListener() = default;
};

/// Carries messages between the nodes that share a broker. Delivery is at most once. Messages from
/// one thread to one destination stay in order.
class ControlChannel {
 public:
  virtual ~ControlChannel() = default;

  /// Call this once, before RemoteEngine::open(). The listener must outlive the last message.
  virtual void start(ControlListener& listener) = 0;

  /// Sends to the node with that id. If `node` is empty, sends to all nodes, including this one.
  /// Success means that the engine has accepted the message, not that any node has received it.
  virtual void send(std::string_view node, std::string_view message,
                    EngineCompletion<Done> done) = 0;

  /// How many connections the server delivered a message to, if the engine can tell.
  using ListenerCount = std::optional<std::size_t>;

  /// Sends to all nodes, like send(), and reports how many were listening.
  virtual void send_and_count(std::string_view message, EngineCompletion<ListenerCount> done) {
    send({}, message, [done = std::move(done)](const EngineResult<Done>& sent) {
      sent ? done(ListenerCount{}) : done(sent.error());
    });
  }
};

/// One way for a node to reach the others: a Redis shard, or NATS.
struct ControlRoute {
  ControlChannel* channel = nullptr;
  /// What the node uses that server for, such as "shard 2 of the broker".
  std::vector<std::string> roles;
};

/// A key-value table shared by all nodes. It holds what a new node must know, such as bans.
class RecordStore {
 public:
  struct Record {
    std::string key;
    std::string value;
    std::int64_t expire_at = 0;  ///< Unix seconds; 0 is never.
  };

  enum class IfPresent { replace, keep };

  virtual ~RecordStore() = default;

  virtual void put(const Record& record, IfPresent if_present, EngineCompletion<Done> done) = 0;

  struct Page {
    std::vector<Record> records;
    std::string next;  ///< The cursor of the next page. Empty after the last.
  };

  /// Reads about a thousand records. Pass an empty cursor for the first page. A record that exists
  /// throughout the listing appears on at least one page.
  virtual void read(std::string_view cursor, EngineCompletion<Page> done) = 0;

  /// If the engine is configured to evict keys that have no expiry, such as records, explains why.
  virtual std::optional<std::string> eviction_risk() const { return std::nullopt; }
};

/// Token buckets that all nodes share.
class BucketStore {
 public:
  virtual ~BucketStore() = default;

  /// Takes a token from each of the account's buckets and yields true. If any bucket is empty,
  /// takes none and yields false.
  virtual void take(std::string_view account, std::span<const config::Bucket> buckets,
                    EngineCompletion<bool> done) = 0;
};

/// The parts that an engine offers. Those it lacks are null.
struct EngineParts {
  Broker* broker = nullptr;
  PresenceStore* presence = nullptr;
  ControlChannel* control = nullptr;
  RecordStore* records = nullptr;
  BucketStore* buckets = nullptr;
  OccupancyStore* occupancy = nullptr;
  MapStore* maps = nullptr;  ///< Its changes reach the listener of `broker`.
  /// A sharded engine has one for each shard. The first is `control`.
  std::vector<ControlChannel*> shard_controls;
};

/// An engine outside the process. It maintains its own connections, and reconnects by itself.
///
/// Ownership: owns its parts. Destroy it after the loops have stopped, and before they or its
/// listeners are destroyed. Calls that are still in flight then may never complete.
class RemoteEngine {
 public:
  virtual ~RemoteEngine() = default;

  virtual EngineParts parts() = 0;

  /// Connects, and reports the result of that first attempt. Call this once, after start() on the
  /// parts in use and before their other methods.
  virtual void open(EngineCompletion<Done> done) = 0;

  /// Why the engine cannot work at the moment, or nothing if it can. The text has no secrets.
  virtual std::optional<std::string> unhealthy_reason() const = 0;

  /// Whether the engine cannot store anything at the moment, although it still delivers.
  virtual bool refuses_writes() const { return false; }

  /// Completes when all earlier calls have completed.
  virtual void drain(Completion<Done> done) = 0;
};

}  // namespace gyre
