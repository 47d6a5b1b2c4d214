#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "server/client/held_changes.hpp"
#include "server/client/outbox.hpp"
#include "server/client/settings.hpp"
#include "server/client/subscription.hpp"
#include "server/engine/maps.hpp"

namespace gyre {

class MapSubscription;

/// The series of subscribe commands by which a client gets a map: pages of its state, then pages of
/// the changes made since the first of them, and last the result that starts the subscription.
///
/// No change is lost between the pages and the live subscription. The subscriber is attached before
/// the first read, and from the first page of the state it holds the newest change of each key. A
/// map without a stream sends those last. A map with one reads its changes from the store, and
/// sends the held ones only if it has changed too much for that, as a large and busy map does.
///
/// Threads: the client's loop. Ownership: its subscription's, and that of the command that it is
/// serving, which may outlive the subscription.
class MapLoad : public std::enable_shared_from_this<MapLoad> {
 public:
  /// A page ends with the entry that takes it past this, so that no reply holds a loop for long.
  static constexpr std::size_t kMaxPageBytes = std::size_t{128} << 10;

  MapLoad(Client& client, MapSubscription& subscription, std::shared_ptr<const Settings> settings,
          SubscriptionPlan plan);

  /// Answers one request, which outlives the coroutine. After an error, remove the subscription.
  Async<CommandResult> serve(CommandId id, const proto::SubscribeRequest& request);

  bool is_serving() const { return is_serving_; }
  bool is_overdue() const;
  static CommandError overdue_error();
  /// Whether the request asks for just what follows the last reply.
  bool is_continued_by(const proto::SubscribeRequest& request) const;

  // The rest is for the MapSubscription.

  Async<CommandResult> make_live_result(PreparedSubscription& prepared);

  /// Takes a change or a gap. It keeps up to `client.queue_max_size` bytes of changes.
  void hold(const SharedParcel& parcel);
  /// The oldest change that has to be pushed after the live result, or null if none is left.
  SharedParcel take_held_change();
  /// Whether the client has missed a change that no stream has.
  bool has_lost_changes() const { return held_.is_lost() && !options().has_stream(); }

 private:
  using Page = Expected<MapPage, CommandError>;
  using Request = proto::SubscribeRequest;

  // These are in map_load_phases.cpp.
  Async<CommandResult> serve_state(CommandId id);
  Async<CommandResult> serve_changes(CommandId id);
  Async<CommandResult> serve_held_changes(CommandId id);
  Async<CommandResult> listen();
  template <class Query>
  Async<Page> read(Query query);
  Async<Page> read_changes(proto::StreamPosition since, std::uint64_t count);
  static std::optional<CommandError> check_kept(const MapPage& changes, std::uint64_t since);
  std::optional<CommandError> check_live_limit(std::uint64_t changes) const;
  std::uint64_t page_size() const;

  Async<CommandResult> send_page(CommandId id, proto::SubscribeResult page);
  Async<CommandResult> go_live(CommandId id, proto::SubscribeResult result);
  void reply(CommandId id, proto::SubscribeResult result) const;

  std::optional<CommandError> check_request() const;
  std::optional<CommandError> check_still_valid() const;
  static CommandError unrecoverable(const char* reason);
  Async<CommandResult> fit_to_client(Publications& publications, bool makes_deltas) const;
  void restart_deadline();

  const proto::SubscribeRequest& request() const { return plan_.wanted; }
  const config::MapOptions& options() const { return plan_.options.map; }
  std::size_t page_bytes() const;

  Client& client_;
  MapSubscription& subscription_;
  const std::shared_ptr<const Settings> settings_;
  SubscriptionPlan plan_;  // Its `wanted` is the request that is being served.
  TagFilters filters_;     // Those of that request.
  TimePoint deadline_ = TimePoint::max();
  bool is_serving_ = false;

  std::optional<proto::StreamPosition> state_position_;  // The top when the first page was read.
  std::uint64_t last_state_offset_ = 0;                  // The top when the last page was read.
  std::optional<std::uint64_t> catch_up_offset_;  // The top at the first request for changes.

  std::string next_cursor_;                   // Of the last reply.
  std::string store_cursor_;                  // The store's cursor that `next_cursor_` stands for.
  std::uint64_t hidden_cursors_ = 0;          // How many have been replaced by a number.
  std::optional<std::uint64_t> next_offset_;  // Of the last reply, if changes follow it.
  proto::SubscribeResult live_result_;

  /// The client has come back with an earlier epoch, which the map still continues. The SDK starts
  /// again if a result has another epoch, so it is told the current one only by a pushed change.
  struct EarlierEpoch {
    proto::StreamPosition position;
    std::string current;
  };
  std::optional<EarlierEpoch> earlier_epoch_;

  HeldChanges held_;
  bool reads_state_ = false;
};

}  // namespace gyre
