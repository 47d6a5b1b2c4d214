#pragma once

#include <string_view>

#include "server/engine/maps.hpp"
#include "server/hub/channel_service.hpp"

namespace gyre {

/// The operations on maps that clients and the server API share. It applies the namespace's
/// options, calls the store, and completes on the caller's loop. It checks no permissions. The
/// namespace must be a map's, and a writer first waits as ChannelService::must_wait() says.
///
/// Threads: any loop. Ownership: borrows its parts. A channel's name and options need only
/// outlive the call.
class MapService {
 public:
  /// `store` is null on a node whose configuration allows no maps.
  MapService(MapStore* store, Tracer& tracer) : store_{store}, tracer_{tracer} {}

  /// Writes or removes a key. One that is empty, too long or not UTF-8 is a `bad_request`.
  Future<EngineResult<MapWriteResult>> write(Loop& loop, ChannelRef channel,
                                             proto::Publication change,
                                             MapWriteOptions options = {}) const;
  /// The same for a change that the server makes by itself, whose failure is only logged.
  void write_and_forget(ChannelRef channel, proto::Publication change,
                        MapWriteOptions options = {}) const;

  Future<EngineResult<MapPage>> read(Loop& loop, ChannelRef channel,
                                     const MapStateQuery& query) const;
  Future<EngineResult<MapPage>> read(Loop& loop, ChannelRef channel,
                                     const MapChangesQuery& query) const;
  Future<EngineResult<Done>> clear(Loop& loop, ChannelRef channel) const;

 private:
  void start_write(ChannelRef channel, proto::Publication change, MapWriteOptions options,
                   EngineCompletion<MapWriteResult> done) const;

  MapStore* const store_;
  Tracer& tracer_;
};

}  // namespace gyre
