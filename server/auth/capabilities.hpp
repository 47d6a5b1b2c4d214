#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "util/expected.hpp"
#include "util/regex.hpp"

namespace gyre {

class ChannelRules;

namespace config {
struct ChannelOptions;
}

/// An operation that a token or the backend can allow in a channel, beside the namespace's options.
enum class Capability : std::uint8_t { subscribe, publish, history, presence };

class CapabilitySet {
 public:
  CapabilitySet() = default;
  CapabilitySet(std::initializer_list<Capability> capabilities) {
    for (const Capability capability : capabilities) bits_ |= bit_of(capability);
  }

  /// Reads the JSON of an `allow`, such as `["sub","hst"]`. The error says what is wrong with it.
  static Expected<CapabilitySet, std::string> parse(std::string_view json);

  bool has(Capability capability) const { return (bits_ & bit_of(capability)) != 0; }
  CapabilitySet& operator|=(CapabilitySet other) {
    bits_ |= other.bits_;
    return *this;
  }
  bool operator==(const CapabilitySet&) const = default;

 private:
  static std::uint8_t bit_of(Capability capability) { return 1U << static_cast<int>(capability); }

  std::uint8_t bits_ = 0;
};

/// What the `caps` of a connection token or a proxy's result allow, by channel. Entries only grant,
/// so their order does not matter.
///
/// Threads: any; it never changes.
class ChannelCapabilities {
 public:
  // These bound the memory of a connection, and the time that reading its token takes.
  static constexpr std::size_t kMaxChannels = 1024;  ///< Names, wildcards and regexes together.
  static constexpr std::size_t kMaxChannelBytes = 1024;
  static constexpr std::size_t kMaxRegexes = 128;
  static constexpr std::size_t kMaxRegexMemory = std::size_t{1} << 20;  ///< For all of them.

  /// Reads the JSON of `caps`. Empty text or null allows nothing. The error says which entry is
  /// wrong and why. This compiles regexes, so call it only for text from a trusted source.
  static Expected<ChannelCapabilities, std::string> parse(std::string_view json);

  bool empty() const { return names_.empty() && wildcards_.empty() && regexes_.empty(); }

  /// What `user` may do in `channel`, whose namespace has `options`. If it is a pattern, this is
  /// what is allowed in every channel that the pattern stands for.
  CapabilitySet in(std::string_view channel, std::string_view user, const ChannelRules& rules,
                   const config::ChannelOptions& options) const;

 private:
  struct Entry {
    std::string text;
    CapabilitySet allow;
  };

  std::optional<std::string> add_entry(std::string_view json);
  std::optional<std::string> compile_regexes();

  std::vector<Entry> names_;
  std::vector<Entry> wildcards_;
  std::vector<Entry> regexes_;
  std::optional<RegexSet> compiled_;  // In the order of `regexes_`. Unset if there are none.
};

}  // namespace gyre
