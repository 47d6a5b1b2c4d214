#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "config/sections/channel.hpp"
#include "config/sections/client.hpp"
#include "proto/codes.hpp"
#include "server/runtime/clock.hpp"
#include "util/expected.hpp"
#include "util/regex.hpp"

namespace gyre {

/// Why a channel's rules refuse a command.
struct PermissionError {
  proto::Error error;
  /// For the log: the rule, and the option that would allow the command. Static text.
  std::string_view reason;
};

/// The ways in which NATS, if it is the broker, changes what a permission means.
struct BrokerTraits {
  bool has_own_wildcards = false;  ///< It takes `*` and `>` in any name for wildcards.
  bool drops_tags = false;         ///< It is in raw mode, so no tag filter can be enforced.
};

/// Reads channel names, `[$][namespace:]rest[#user1,user2]`, as the configuration defines them.
///
/// Threads: any; it never changes.
/// Ownership: borrows the two sections, which must be valid, and hands out pointers into them.
class ChannelRules {
 public:
  /// Throws std::invalid_argument for a `channel_regex` that does not compile.
  ChannelRules(const config::Channel& channel, const config::Client& client,
               BrokerTraits broker = {});

  const config::Channel& channel_config() const { return channel_; }
  const config::Client& client_config() const { return client_; }
  BrokerTraits broker() const { return broker_; }
  std::size_t max_publication_bytes() const {
    return channel_.max_publication_bytes(client_.queue_max_size);
  }

  /// The options of the channel's namespace, or null if there is no such namespace.
  const config::ChannelOptions* find(std::string_view channel) const;

  /// As find(), for a name that a client gave. It fails with 102 (unknown channel) for an unknown
  /// namespace, and then with 107 (bad request) for a name or a pattern that the namespace does not
  /// allow. The pointer is never null.
  Expected<const config::ChannelOptions*, PermissionError> resolve(std::string_view channel) const;

  /// A shared copy of options that find() returned. It may outlive the rules.
  std::shared_ptr<const config::ChannelOptions> share(const config::ChannelOptions& options) const {
    return copies_.at(&options);
  }

  /// Subscribing to a private channel needs a token.
  bool is_private(std::string_view channel) const;

  bool is_user_limited(std::string_view channel, const config::ChannelOptions& options) const;
  /// Whether a user-limited channel's name lists `user`.
  bool lists_user(std::string_view channel, std::string_view user) const;

  /// Whether the channel is user-limited, or is somebody's personal channel. No wildcard, regex or
  /// pattern opens such a channel to a user whom it does not name.
  bool is_reserved_for_users(std::string_view channel, const config::ChannelOptions& options) const;
  /// Whether such a channel names `user`. It never names an anonymous one.
  bool is_reserved_for(std::string_view channel, std::string_view user) const {
    return !user.empty() && lists_user(channel, user);
  }

  /// Whether the name is a pattern in a namespace that exists.
  bool is_pattern(std::string_view name) const;
  /// Returns 107 (bad request) if `name` is a pattern that no client may have, whoever allows it.
  [[nodiscard]] std::optional<PermissionError> check_pattern(
      std::string_view name, const config::ChannelOptions& options) const;
  /// Whether `channel` is in the namespace of `pattern`, and neither private nor reserved for
  /// users.
  bool is_in_scope_of(std::string_view pattern, std::string_view channel) const;
  /// Whether a subscription to `pattern` gets the publications of a channel that has its prefix.
  bool pattern_delivers(std::string_view pattern, std::string_view channel) const {
    return is_pattern(pattern) && is_in_scope_of(pattern, channel);
  }

  /// The name of the user's personal channel, whether or not that feature is on.
  std::string personal_channel(std::string_view user) const;

  /// Returns 107 (bad request) unless `data` fits `publication_data_format`: the namespace's, or
  /// else the global one.
  [[nodiscard]] std::optional<PermissionError> check_data(const config::ChannelOptions& options,
                                                          std::string_view data) const;

  /// As check_data(), for what a client publishes. That must be JSON unless the format is `binary`,
  /// since any other payload would close the channel's JSON subscribers. `is_parsed` says that a
  /// JsonReader has accepted `data`, which leaves only its UTF-8 to be checked.
  [[nodiscard]] std::optional<PermissionError> check_client_data(
      const config::ChannelOptions& options, std::string_view data, bool is_parsed = false) const;

  /// Whether `data` is the absent value of a map's entry, which needs neither of those checks. It
  /// is allowed unless a `publication_data_format` is set.
  bool is_entry_without_data(const config::ChannelOptions& options, std::string_view data) const {
    return data.empty() && channel_.data_format_of(options) == config::DataFormat::unset;
  }

  /// Returns a reason for the log if a publication or a reply of this size is over
  /// `channel.max_publication_size`.
  [[nodiscard]] std::optional<std::string> check_size(std::size_t bytes) const;

 private:
  struct Parts {
    std::string_view namespace_name;
    std::string_view rest;
  };

  void add(const config::ChannelOptions& options);
  Parts split(std::string_view channel) const;

  const config::Channel& channel_;
  const config::Client& client_;
  const BrokerTraits broker_;
  std::unordered_map<std::string_view, const config::ChannelOptions*> namespaces_;
  std::unordered_map<const config::ChannelOptions*, Regex> name_regexes_;
  std::unordered_map<const config::ChannelOptions*, std::shared_ptr<const config::ChannelOptions>>
      copies_;
};

/// Gives the rules in force on the caller's loop. A reload may destroy them as soon as the caller
/// returns to the loop, or suspends.
using CurrentRules = std::function<const ChannelRules&()>;

}  // namespace gyre
