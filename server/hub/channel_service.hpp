#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "config/sections/channel.hpp"
#include "server/engine/engine.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

class Hub;
class Tracer;

/// A channel's name with its namespace's options. Borrows both.
struct ChannelRef {
  std::string_view name;
  const config::ChannelOptions& options;
};

/// The options that a publisher sets for one publication, on top of its namespace's.
struct PublishParams {
  bool skip_history = false;
  bool delta = false;
  std::string idempotency_key;
  std::string version_epoch;
  // Only a consumer sets these. See PublishOptions.
  bool is_key_derived = false;
  SequenceStep step;
};

/// The channel operations that clients and the server API share: publishing, history and presence.
/// It applies the namespace's options, calls the engine, and completes on the caller's loop. It
/// checks no permissions.
///
/// Threads: any loop. Ownership: borrows its parts. A channel's name and options need only
/// outlive the call.
class ChannelService {
 public:
  ChannelService(Broker& broker, PresenceStore& presence, const Hub& hub, Tracer& tracer)
      : broker_{broker}, presence_{presence}, hub_{hub}, tracer_{tracer} {}

  /// Whether a publisher must await Hub::room() before it calls publish(). A medium's queue has a
  /// bound of its own, so its publishers wait only if patterns may get the publication, which
  /// bypass it.
  bool must_wait(const Loop& loop, ChannelRef channel) const;

  Future<EngineResult<proto::StreamPosition>> publish(Loop& loop, ChannelRef channel,
                                                      proto::Publication publication,
                                                      PublishParams params = {}) const;

  /// See Broker::pipeline_of().
  std::optional<std::size_t> pipeline_of(ChannelRef channel, const PublishParams& params) const {
    return broker_.pipeline_of(channel.name, channel.options.has_history() && !params.skip_history);
  }

  /// Sets the query's meta TTL from the namespace. The caller compares epochs: see HistoryPage.
  Future<EngineResult<HistoryPage>> history(Loop& loop, ChannelRef channel,
                                            HistoryQuery query) const;
  Future<EngineResult<Done>> remove_history(Loop& loop, std::string_view channel) const;

  /// Reads one page. PresenceScan reads all of them.
  Future<EngineResult<PresencePage>> presence(Loop& loop, std::string_view channel,
                                              std::string_view cursor, std::size_t limit) const;
  Future<EngineResult<PresenceStats>> presence_stats(Loop& loop, std::string_view channel) const;
  Future<EngineResult<Done>> add_presence(Loop& loop, std::string_view channel,
                                          const proto::ClientInfo& client) const;

  // These return at once, and a failure is only logged.
  void renew_presence(std::string_view channel, const proto::ClientInfo& client) const;
  void remove_presence(std::string_view channel, std::string_view client_id) const;
  void publish_join(std::string_view channel, const proto::ClientInfo& client) const;
  void publish_leave(std::string_view channel, const proto::ClientInfo& client) const;

 private:
  Broker& broker_;
  PresenceStore& presence_;
  const Hub& hub_;
  Tracer& tracer_;
};

}  // namespace gyre
