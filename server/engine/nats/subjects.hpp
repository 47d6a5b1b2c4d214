#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "config/sections/nats.hpp"
#include "server/engine/engine.hpp"

namespace gyre::nats {

/// Builds the subjects that docs/nats.md lists. For any input, it returns either an error or a
/// single word that a server accepts.
///
/// Threads: any. Ownership: borrows the settings.
class Subjects {
 public:
  /// A server closes the connection on a command over `max_control_line`, by default 4,096 bytes.
  static constexpr std::size_t kMaxLength = 4000;

  using Result = EngineResult<std::string>;

  explicit Subjects(const config::Nats& config);

  /// Where the channel's subscribers listen, and where their joins and leaves go.
  Result to_subscribe(std::string_view channel) const;
  Result to_publish(std::string_view channel) const;
  /// The wildcard subject for a pattern. Only a prefix that ends a token of the subject has one.
  Result to_follow(std::string_view pattern) const;
  /// The control subject of that node, or of all nodes if `node` is empty.
  Result control(std::string_view node) const;
  Result probe(std::string_view node) const;
  std::string beacon() const { return root_ + "beacon"; }

  /// The channel in which a message was published, as reported to the subscribers of a wildcard.
  std::string channel_of(std::string_view subject) const;

  /// The channel of a message that has come on to_follow(pattern). It has the pattern's prefix.
  std::string channel_in(std::string_view pattern, std::string_view subject) const;

  /// Whether the subject is for the nodes' own use. A channel can match one only in raw mode.
  bool is_reserved(std::string_view subject) const;

 private:
  Result of_channel(std::string_view channel, bool may_be_pattern) const;
  std::string unchecked_subject(std::string_view channel) const;
  std::string replaced(std::string_view channel) const;
  bool replacements_can_be_undone() const;

  const config::Nats& config_;
  const std::string root_;
  const std::string channel_prefix_;
};

}  // namespace gyre::nats
