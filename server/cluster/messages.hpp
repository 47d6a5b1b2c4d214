#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/session/clients.hpp"

// What nodes say to each other. docs/node-messages.md describes the bytes. A message with a `Reply`
// is a question. An order is a question whose answer is empty, and which is repeated until that
// comes. The others are notices.

namespace gyre::cluster {

/// The first byte of every message and stored record.
inline constexpr char kFormatVersion = '1';

/// Raised whenever nodes of two releases would lose messages or orders between them.
inline constexpr std::uint32_t kProtocolVersion = 2;

/// A message, or one part of a long one.
struct Envelope {
  std::string kind;
  std::string from;
  std::string body;
  std::uint64_t question = 0;  ///< Of a question and its answer: the asker's number for it.
  std::string error;           ///< Of an answer: why it has no body.

  std::uint64_t series = 0;  ///< Of a long message: the sender's number for it.
  std::uint32_t part = 0;
  bool more = false;

  /// Marks an order. The sender will never repeat one whose number is below this.
  std::uint64_t oldest_open = 0;
  std::int64_t age_ms = 0;  ///< Of an order that is repeated: the time since it was given.
};

inline constexpr std::string_view kAnswerKind = "answer";

// The roster.

struct Announcement {
  static constexpr std::string_view kKind = "node";
  std::string name;
  bool newcomer = false;  ///< Every node is to announce itself to this one.
  bool stranger = false;  ///< The node that this is addressed to was not on the sender's roster.
  std::uint32_t protocol = 0;
  bool starting = false;  ///< It has no clients, and may yet refuse to start.
};

struct Farewell {
  static constexpr std::string_view kKind = "farewell";
};

// Comparing settings.

/// Something that all nodes which state it must have alike.
struct SharedSetting {
  std::string name;
  std::string value;
  /// A reload may change it on one node after another, if it is marked so on all of them.
  bool may_roll = false;

  bool operator==(const SharedSetting&) const = default;
};

/// Sent to all by each route. Every node that hears it, the sender too, replies by the same route.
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
  std::uint32_t route = 0;         ///< This node's index of the route on which it heard that.
  std::vector<std::string> roles;  ///< What it uses that route's server for.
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

/// What remains to be done about an order that a node missed while it was forgotten.
struct MissedOrder {
  /// In the order in which they are carried out.
  enum Action : std::uint32_t { disconnect = 1, unsubscribe = 2, reconnect = 3, reconnect_all = 4 };

  std::uint32_t action = 0;
  ClientSelector whom;
  std::string channel;       ///< For `unsubscribe`.
  proto::Disconnect why;     ///< For `disconnect`.
  std::uint64_t number = 0;  ///< Grows with each order that the answering node has kept.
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
  using Reply = std::string;  ///< An encoded ChannelCounts, which may be too long for one step.
  std::string pattern;
};

struct ConnectionList {
  struct Entry {
    std::string client;
    std::string json;  ///< As the server API shows it.
  };
  std::vector<Entry> entries;
};

struct ConnectionsQuestion {
  static constexpr std::string_view kKind = "connections";
  using Reply = std::string;  ///< An encoded ConnectionList, which may be too long for one step.
  std::string user;
};

// The admin page's surveys, whose answers list only the first rows.

struct BusiestQuestion {
  static constexpr std::string_view kKind = "busiest";
  using Reply = ChannelCounts;
  std::string text;                ///< A part of the name.
  std::vector<std::string> among;  ///< Empty: all channels.
};

struct SubscriberList {
  struct Entry {
    std::string user;
    std::string client;
  };
  std::vector<Entry> entries;
  std::uint64_t total = 0;
  std::string node;  ///< Its name.
};

struct SubscribersQuestion {
  static constexpr std::string_view kKind = "subscribers";
  using Reply = SubscriberList;
  std::string channel;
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

// Both exist for Envelope, Ban, and each message and reply above.

template <class Message>
std::string encode(const Message& message);

/// Nothing if the bytes are not such a message. Unknown fields are skipped.
template <class Message>
std::optional<Message> decode(std::string_view bytes);

/// Removes whole fields from the start of an encoded message until they make `min_bytes`, and
/// returns them. They are a message themselves. If the rest is malformed, it is all returned.
std::string_view take_fields(std::string_view& bytes, std::size_t min_bytes);

}  // namespace gyre::cluster
