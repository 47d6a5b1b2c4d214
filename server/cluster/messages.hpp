#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/auth/bans.hpp"
#include "server/client/registry.hpp"
#include "server/trace/trace_batch.hpp"
#include "server/trace/trace_target.hpp"

// The messages between nodes. docs/formats.md describes the bytes. There are three kinds:
// - A question has a `Reply` type, and each node that is asked answers it once.
// - An order is repeated until every node has acknowledged it with an empty answer.
// - A notice is sent once, and gets no answer.

namespace gyre::cluster {

/// The first byte of every message and stored record.
inline constexpr char kFormatVersion = '1';

/// Increase this whenever nodes of two releases would lose messages or orders between them.
inline constexpr std::uint32_t kProtocolVersion = 2;

/// A message, or one part of a long one.
struct Envelope {
  std::string kind;
  std::string from;
  std::string body;
  std::uint64_t question = 0;  ///< The asker's number for a question, which the answer repeats.
  std::string error;           ///< Set in an answer that reports a failure. It then has no body.

  /// The sender's number for a message in several parts, and otherwise zero.
  std::uint64_t series = 0;
  std::uint32_t part = 0;
  bool more = false;

  /// Non-zero only in an order. The sender will never repeat an order with a lower number.
  std::uint64_t oldest_open = 0;
  std::int64_t age_ms = 0;  ///< In a repeated order, the time since it was first sent.
};

inline constexpr std::string_view kAnswerKind = "answer";

// The roster.

struct Announcement {
  static constexpr std::string_view kKind = "node";
  std::string name;
  bool newcomer = false;  ///< Asks every node to announce itself to the sender.
  bool stranger = false;  ///< The recipient was not on the sender's roster.
  std::uint32_t protocol = 0;
  bool starting = false;   ///< The sender has no clients yet, and may still refuse to start.
  bool can_trace = false;  ///< The sender knows the TraceQuestion.
};

struct Farewell {
  static constexpr std::string_view kKind = "farewell";
};

// Comparing settings.

/// A setting that must be equal on all nodes that have it.
struct SharedSetting {
  std::string name;
  std::string value;
  /// A reload may change it on one node after another, if this is set on all of them.
  bool may_roll = false;

  bool operator==(const SharedSetting&) const = default;
};

/// Sent to all nodes on each route. Every node that receives it, including the sender, replies on
/// the same route with a NodeDescription.
struct Introduction {
  static constexpr std::string_view kKind = "introduction";
  std::uint64_t number = 0;  ///< The sender's number for this comparison.
  std::uint32_t route = 0;   ///< The sender's index of the route.
};

struct NodeDescription {
  static constexpr std::string_view kKind = "description";

  struct KnownNode {
    std::string id;
    std::string name;
    std::int64_t silent_ms = 0;
  };

  Introduction to;
  /// The replier's own index of the route on which the introduction came.
  std::uint32_t route = 0;
  std::vector<std::string> roles;  ///< What the replier uses that route's server for.
  std::vector<SharedSetting> settings;
  bool starting = false;
  std::int64_t started_at_ms = 0;
  std::vector<KnownNode> roster;
};

// Orders.

struct Subscribe {
  static constexpr std::string_view kKind = "subscribe";
  ClientSelector whom;
  SubscribeOrder order;
};

struct Unsubscribe {
  static constexpr std::string_view kKind = "unsubscribe";
  ClientSelector whom;
  std::string channel;
};

struct Disconnect {
  static constexpr std::string_view kKind = "disconnect";
  ClientSelector whom;
  proto::Disconnect why;
};

struct Refresh {
  static constexpr std::string_view kKind = "refresh";
  ClientSelector whom;
  RefreshOrder order;
};

/// The sender has published without copies for patterns until now.
struct PatternGap {
  static constexpr std::string_view kKind = "pattern_gap";
};

/// What a node must still do about an order that it missed while it was off the others' rosters.
struct MissedOrder {
  /// Missed orders are applied in the order of these values.
  enum Action : std::uint32_t { disconnect = 1, unsubscribe = 2, reconnect = 3, reconnect_all = 4 };

  std::uint32_t action = 0;
  ClientSelector whom;
  std::string channel;       ///< For `unsubscribe`.
  proto::Disconnect why;     ///< For `disconnect`.
  std::uint64_t number = 0;  ///< Increases with each order that the answering node has kept.
  std::int64_t age_ms = 0;
};

struct MissedOrderList {
  std::vector<MissedOrder> orders;
  std::string node;           ///< The id of the node that answers.
  std::int64_t known_ms = 0;  ///< For how long that node has known of the asker.
};

struct MissedOrdersQuestion {
  static constexpr std::string_view kKind = "missed_orders";
  using Reply = MissedOrderList;
  std::string node;  ///< The asker's id.
};

// Surveys.

struct NodeStatus {
  struct Metric {
    std::string name;
    std::uint64_t value = 0;
  };

  std::string id;
  std::string name;
  std::string version;
  std::uint64_t clients = 0;
  std::uint64_t users = 0;
  std::uint64_t channels = 0;
  std::uint64_t subscriptions = 0;
  std::int64_t uptime_seconds = 0;
  std::uint64_t cpu_permille = 0;  ///< Of one core.
  std::uint64_t resident_bytes = 0;
  std::vector<Metric> metrics;
};

struct InfoQuestion {
  static constexpr std::string_view kKind = "info";
  using Reply = NodeStatus;
};

struct ChannelCounts {
  struct Entry {
    std::string channel;
    std::uint64_t subscribers = 0;
  };
  std::vector<Entry> entries;
  std::uint64_t total = 0;  ///< For a BusiestQuestion: how many channels matched.
};

struct ChannelsQuestion {
  static constexpr std::string_view kKind = "channels";
  /// An encoded ChannelCounts. It may be too long to decode in one time slice.
  using Reply = std::string;
  std::string pattern;
};

struct ConnectionList {
  struct Entry {
    std::string client;
    std::string json;  ///< The connection as the server API shows it.
  };
  std::vector<Entry> entries;
};

struct ConnectionsQuestion {
  static constexpr std::string_view kKind = "connections";
  /// An encoded ConnectionList. It may be too long to decode in one time slice.
  using Reply = std::string;
  std::string user;
};

// The admin page's surveys, whose answers list only the first rows.

struct BusiestQuestion {
  static constexpr std::string_view kKind = "busiest";
  using Reply = ChannelCounts;
  std::string text;                ///< Only channels whose name contains this match.
  std::vector<std::string> among;  ///< The channels to consider, or empty for all.
};

struct SubscriberList {
  struct Entry {
    std::string user;
    std::string client;
  };
  std::vector<Entry> entries;
  std::uint64_t total = 0;
  std::string node;  ///< The name of the node that answers.
};

struct SubscribersQuestion {
  static constexpr std::string_view kKind = "subscribers";
  using Reply = SubscriberList;
  std::string channel;
  std::string after_user, after_client;  ///< Only subscribers that sort after these are listed.
};

// Traces.

/// Starts the trace on the node if it is not running there, renews its lease, and collects it.
struct TraceQuestion {
  static constexpr std::string_view kKind = "trace";
  using Reply = TraceBatch;
  std::string id;
  TraceTarget target;
  bool stop = false;  ///< Ends the trace instead.
};

// Emulation.

struct EmulationReceipt {
  std::uint32_t receipt = 0;
};

struct Emulation {
  static constexpr std::string_view kKind = "emulation";
  using Reply = EmulationReceipt;
  std::string session;
  std::string commands;
};

// Bans.

struct BanOrder {
  static constexpr std::string_view kKind = "ban";
  Ban ban;
};

struct BanList {
  static constexpr std::string_view kKind = "bans";
  std::vector<Ban> bans;
};

struct BansQuestion {
  static constexpr std::string_view kKind = "list_bans";
  using Reply = BanList;
  Ban::Target after;
};

// encode() and decode() are instantiated for Envelope, Ban, and each message and reply above.

template <class Message>
std::string encode(const Message& message);

/// Returns nothing if the bytes are not such a message. Unknown fields are skipped.
template <class Message>
std::optional<Message> decode(std::string_view bytes);

template <class Message>
Envelope envelope_of(const Message& message) {
  return {.kind = std::string{Message::kKind}, .body = encode(message)};
}

/// Removes whole fields from the front of an encoded message until they total at least `min_bytes`,
/// and returns them. The result is a valid message of the same type. If the bytes are malformed,
/// all of them are returned.
std::string_view take_fields(std::string_view& bytes, std::size_t min_bytes);

}  // namespace gyre::cluster
