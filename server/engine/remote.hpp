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

// What an engine outside the process adds to a broker and a presence store. The rules of engine.hpp
// hold here too, and every call ends within the engine's own deadline.

namespace gyre {

class OccupancyStore;

/// Called on any thread and under no lock, one call at a time. It must not block.
class ControlListener {
 public:
  virtual void on_control(std::string_view message) = 0;
  /// The link works again, and messages may have been lost while it did not.
  virtual void on_control_gap() = 0;

 protected:
  ~ControlListener() = default;
};

/// Carries messages between the nodes that share a broker: at most once, and in order from one
/// thread to one address.
class ControlChannel {
 public:
  virtual ~ControlChannel() = default;

  /// Once, before RemoteEngine::open(). The listener outlives the last message.
  virtual void start(ControlListener& listener) = 0;

  /// To the node with that id, or if it is empty to all, this one included. Success means that the
  /// engine has the message, not that any node does.
  virtual void send(std::string_view node, std::string_view message,
                    EngineCompletion<Done> done) = 0;

  /// How many connections the server handed a message to. Nothing if it cannot tell.
  using ListenerCount = std::optional<std::size_t>;

  /// As send() to all.
  virtual void send_and_count(std::string_view message, EngineCompletion<ListenerCount> done) {
    send({}, message, [done = std::move(done)](const EngineResult<Done>& sent) {
      sent ? done(ListenerCount{}) : done(sent.error());
    });
  }
};

/// One of the ways by which a node reaches the others: a shard of Redis, or NATS.
struct ControlRoute {
  ControlChannel* channel = nullptr;
  /// What the node uses that server for, such as "shard 2 of the broker".
  std::vector<std::string> roles;
};

/// One table that all nodes share, for what a new node must know.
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
    std::string next;  ///< Empty after the last page.
  };

  /// About a thousand records, starting with an empty cursor. Each that is there throughout is on
  /// some page, perhaps on two.
  virtual void read(std::string_view cursor, EngineCompletion<Page> done) = 0;

  /// Why the engine may drop records, and whatever else has no expiry, if it may.
  virtual std::optional<std::string> eviction_risk() const { return std::nullopt; }
};

/// Token buckets that all nodes share.
class BucketStore {
 public:
  virtual ~BucketStore() = default;

  /// Takes a token from each of the account's buckets, or from none, and tells which it was.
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
  /// Of an engine with shards: one for each, of which the first is `control`.
  std::vector<ControlChannel*> shard_controls;
};

/// An engine outside the process, and the link to it, which it keeps up by itself.
///
/// Ownership: owns its parts. Destroy it once the loops have stopped, and before they or its
/// listeners are destroyed. Calls that are still under way then may never end.
class RemoteEngine {
 public:
  virtual ~RemoteEngine() = default;

  virtual EngineParts parts() = 0;

  /// Once, after start() of the parts in use and before their other calls. Connects, and tells
  /// how that first attempt went.
  virtual void open(EngineCompletion<Done> done) = 0;

  /// Why the engine cannot do its work just now, if it cannot. Holds no secret.
  virtual std::optional<std::string> trouble() const = 0;

  /// Whether it stores nothing just now, although it still delivers.
  virtual bool refuses_writes() const { return false; }

  /// Ends once the calls made before it have.
  virtual void drain(Completion<Done> done) = 0;
};

}  // namespace gyre
