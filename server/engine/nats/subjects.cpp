#include "server/engine/nats/subjects.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace gyre::nats {
namespace {

// Keeps these nodes apart from Centrifugo's, and from those of a later format, under one prefix.
constexpr std::string_view kFormat = "gyre1.";
constexpr std::string_view kWildcards = "*>";

EngineError refuse(std::string why) { return {std::move(why), EngineError::Kind::bad_request}; }

bool is_blank(unsigned char byte) { return byte <= ' ' || byte == 0x7F; }
bool has_wildcard(std::string_view text) { return text.find_first_of(kWildcards) != text.npos; }

// Percent-encodes blanks, '%' itself and `also`. An empty token becomes a lone '%'.
std::string escaped(std::string_view name, std::string_view also = {}) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string text;
  const auto end_token = [&text] {
    if (text.empty() || text.back() == '.') text += '%';
  };
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    if (is_blank(byte) || letter == '%' || also.find(letter) != also.npos) {
      text += {'%', kDigits[byte / 16], kDigits[byte % 16]};
      continue;
    }
    if (letter == '.') end_token();
    text += letter;
  }
  end_token();
  return text;
}

std::string unescaped(std::string_view text) {
  std::string name;
  while (!text.empty()) {
    auto byte = static_cast<unsigned char>(text.front());
    text.remove_prefix(1);
    if (byte == '%') {
      const std::string_view digits = text.substr(0, 2);
      const auto [end, error] = std::from_chars(digits.begin(), digits.end(), byte, 16);
      if (error != std::errc{}) continue;
      text.remove_prefix(static_cast<std::size_t>(end - digits.begin()));
    }
    name += static_cast<char>(byte);
  }
  return name;
}

Subjects::Result checked(std::string subject, bool may_be_pattern = false) {
  if (subject.size() > Subjects::kMaxLength) {
    return refuse("the NATS subject would have " + std::to_string(subject.size()) +
                  " bytes, and the limit is " + std::to_string(Subjects::kMaxLength));
  }
  if (std::ranges::any_of(subject, is_blank))
    return refuse("a NATS subject cannot hold a space or a control character");
  if (subject.empty() || subject.front() == '.' || subject.back() == '.' ||
      subject.find("..") != subject.npos) {
    return refuse("a NATS subject cannot start or end with a dot, or have two in a row");
  }
  if (!may_be_pattern && has_wildcard(subject))
    return refuse("the NATS subject would hold * or >, which only a wildcard subscription may");
  if (subject.starts_with(">.") || subject.find(".>.") != subject.npos)
    return refuse("the wildcard > must come last");
  return subject;
}

}  // namespace

Subjects::Subjects(const config::Nats& config)
    : config_{config},
      root_{(config.prefix.empty() ? "" : config.prefix + ".").append(kFormat)},
      channel_prefix_{config.raw_mode.enabled ? config.raw_mode.prefix : root_ + "client."} {}

Subjects::Result Subjects::to_subscribe(std::string_view channel) const {
  if (has_wildcard(channel) && !config_.allow_wildcards)
    return refuse("the channel's name holds * or >, and broker.nats.allow_wildcards is off");
  return of_channel(channel, config_.allow_wildcards);
}

Subjects::Result Subjects::to_publish(std::string_view channel) const {
  if (has_wildcard(channel))
    return refuse("with NATS, nothing can be published in a channel whose name holds * or >");
  return of_channel(channel, false);
}

Subjects::Result Subjects::to_follow(std::string_view pattern) const {
  const std::string_view prefix = prefix_of(pattern);
  if (has_wildcard(unchecked_subject(prefix)))
    return refuse("with NATS, a pattern cannot hold * or > before its last character");
  if (config_.raw_mode.enabled && !replacements_can_be_undone()) {
    return EngineError{
        "patterns need each of broker.nats.raw_mode.channel_replacements to replace one character "
        "with another, and no two with the same",
        EngineError::Kind::not_available};
  }
  Result subject = of_channel(std::string{prefix} + '>', true);
  if (subject && *subject != ">" && !subject->ends_with(".>")) {
    return refuse(
        "NATS matches only whole tokens of a subject, so a pattern's * must follow a dot, as in "
        "news:sport.*, or in raw mode a character that is replaced with a dot");
  }
  return subject;
}

Subjects::Result Subjects::control(std::string_view node) const {
  return checked(node.empty() ? root_ + "control" : root_ + "node." + escaped(node, ".*>"));
}

Subjects::Result Subjects::probe(std::string_view node) const {
  return checked(root_ + "probe." + escaped(node, ".*>"));
}

std::string Subjects::channel_of(std::string_view subject) const {
  if (subject.starts_with(channel_prefix_)) subject.remove_prefix(channel_prefix_.size());
  return config_.raw_mode.enabled ? std::string{subject} : unescaped(subject);
}

// Replacements are undone, because the name decides who may get the message.
std::string Subjects::channel_in(std::string_view pattern, std::string_view subject) const {
  std::string channel = channel_of(subject);
  if (!config_.raw_mode.enabled) return channel;
  const auto& replacements = config_.raw_mode.channel_replacements;
  for (char& letter : channel) {
    const auto found = std::ranges::find(replacements, letter,
                                         [](const auto& entry) { return entry.second.front(); });
    if (found != replacements.end()) letter = found->first.front();
  }
  const std::string_view prefix = prefix_of(pattern);
  return channel.replace(0, prefix.size(), prefix);
}

bool Subjects::is_reserved(std::string_view subject) const {
  return config_.raw_mode.enabled && subject.starts_with(root_);
}

Subjects::Result Subjects::of_channel(std::string_view channel, bool may_be_pattern) const {
  std::string subject = unchecked_subject(channel);
  if (is_reserved(subject)) return refuse("NATS subjects under " + root_ + " are the nodes' own");
  return checked(std::move(subject), may_be_pattern);
}

// Raw subjects are not escaped, because other programs use them and would not understand escapes.
std::string Subjects::unchecked_subject(std::string_view channel) const {
  return channel_prefix_ + (config_.raw_mode.enabled ? replaced(channel) : escaped(channel));
}

// One pass, in which the longest match wins, so the order of the settings does not matter.
std::string Subjects::replaced(std::string_view channel) const {
  std::string text;
  while (!channel.empty()) {
    std::size_t matched = 0;
    std::string_view next = channel.substr(0, 1);
    for (const auto& [from, to] : config_.raw_mode.channel_replacements) {
      if (from.size() <= matched || !channel.starts_with(from)) continue;
      matched = from.size();
      next = to;
    }
    text += next;
    channel.remove_prefix(std::max<std::size_t>(matched, 1));
  }
  return text;
}

bool Subjects::replacements_can_be_undone() const {
  std::string targets;
  for (const auto& [from, to] : config_.raw_mode.channel_replacements) {
    if (from.size() != 1 || to.size() != 1 || targets.find(to) != targets.npos) return false;
    targets += to;
  }
  return true;
}

}  // namespace gyre::nats
