#include "server/auth/channel_rules.hpp"

#include <algorithm>
#include <stdexcept>

#include "proto/json_reader.hpp"
#include "server/engine/engine.hpp"
#include "util/utf8.hpp"

namespace gyre {
namespace {

constexpr auto kNowhere = std::string_view::npos;

PermissionError bad_request(std::string_view reason) {
  return {proto::errors::bad_request, reason};
}

/// An empty marker, which only the environment can set, marks nothing.
std::size_t find_marker(std::string_view text, std::string_view marker) {
  return marker.empty() ? kNowhere : text.find(marker);
}

}  // namespace

ChannelRules::ChannelRules(const config::Channel& channel, const config::Client& client,
                           BrokerTraits broker)
    : channel_{channel}, client_{client}, broker_{broker} {
  add(channel.without_namespace);
  for (const config::ChannelOptions& options : channel.namespaces) add(options);
}

void ChannelRules::add(const config::ChannelOptions& options) {
  namespaces_.emplace(options.name, &options);
  copies_.emplace(&options, std::make_shared<const config::ChannelOptions>(options));
  if (options.channel_regex.empty()) return;
  std::string cause;
  auto pattern = Regex::compile(options.channel_regex, cause);
  if (!pattern) throw std::invalid_argument{"channel_regex: " + cause};
  name_regexes_.emplace(&options, std::move(*pattern));
}

ChannelRules::Parts ChannelRules::split(std::string_view channel) const {
  const std::string& boundary = channel_.namespace_boundary;
  const std::string_view name =
      is_private(channel) ? channel.substr(channel_.private_prefix.size()) : channel;
  const std::size_t end = find_marker(name, boundary);
  if (end == kNowhere) return {.rest = channel};
  return {.namespace_name = name.substr(0, end), .rest = name.substr(end + boundary.size())};
}

const config::ChannelOptions* ChannelRules::find(std::string_view channel) const {
  const std::string_view name = split(channel).namespace_name;
  if (name.empty()) return &channel_.without_namespace;
  const auto found = namespaces_.find(name);
  return found == namespaces_.end() ? nullptr : found->second;
}

Expected<const config::ChannelOptions*, PermissionError> ChannelRules::resolve(
    std::string_view channel) const {
  const config::ChannelOptions* options = find(channel);
  if (options == nullptr) {
    return PermissionError{proto::errors::unknown_channel,
                           "the namespace is not in channel.namespaces"};
  }
  if (const auto error = check_pattern(channel, *options)) return *error;
  if (options->channel_regex.empty()) {
    if (std::ranges::all_of(channel, [](unsigned char byte) { return byte < 128; })) return options;
    return bad_request("the name is not ASCII; a channel_regex that matches it would allow it");
  }
  // The regex describes whole names, and a pattern has only their beginning.
  if (options->is_pattern(channel)) return options;
  if (name_regexes_.at(options).search(split(channel).rest)) return options;
  return bad_request("the name does not match the namespace's channel_regex");
}

bool ChannelRules::is_private(std::string_view channel) const {
  const std::string& prefix = channel_.private_prefix;
  return !prefix.empty() && channel.starts_with(prefix);
}

bool ChannelRules::is_user_limited(std::string_view channel,
                                   const config::ChannelOptions& options) const {
  return options.allow_user_limited_channels &&
         find_marker(channel, channel_.user_boundary) != kNowhere;
}

bool ChannelRules::lists_user(std::string_view channel, std::string_view user) const {
  const std::string& boundary = channel_.user_boundary;
  const std::string& separator = channel_.user_separator;
  const std::size_t start = channel.rfind(boundary);
  if (start == kNowhere) return false;

  for (std::string_view list = channel.substr(start + boundary.size());;) {
    const std::size_t end = find_marker(list, separator);
    if (list.substr(0, end) == user) return true;
    if (end == kNowhere) return false;
    list.remove_prefix(end + separator.size());
  }
}

bool ChannelRules::is_reserved_for_users(std::string_view channel,
                                         const config::ChannelOptions& options) const {
  if (is_user_limited(channel, options)) return true;
  return client_.subscribe_to_user_personal_channel.enabled &&
         channel.starts_with(personal_channel({}));
}

bool ChannelRules::is_pattern(std::string_view name) const {
  const config::ChannelOptions* options = find(name);
  return options != nullptr && options->is_pattern(name);
}

std::optional<PermissionError> ChannelRules::check_pattern(
    std::string_view name, const config::ChannelOptions& options) const {
  if (!options.is_pattern(name)) return std::nullopt;
  if (name.size() > kMaxPatternBytes) {
    return bad_request("the pattern is longer than 255 bytes");
  }
  if (!is_private(name) && !is_reserved_for_users(name, options)) return std::nullopt;
  return bad_request("a pattern cannot follow private, user-limited or personal channels");
}

bool ChannelRules::is_in_scope_of(std::string_view pattern, std::string_view channel) const {
  const config::ChannelOptions* options = find(pattern);
  return options != nullptr && find(channel) == options && !is_private(channel) &&
         !is_reserved_for_users(channel, *options);
}

std::string ChannelRules::personal_channel(std::string_view user) const {
  std::string name = client_.subscribe_to_user_personal_channel.personal_channel_namespace;
  if (!name.empty()) name += channel_.namespace_boundary;
  return name.append(channel_.user_boundary).append(user);
}

std::optional<PermissionError> ChannelRules::check_data(const config::ChannelOptions& options,
                                                        std::string_view data) const {
  if (channel_.data_format_of(options) != config::DataFormat::unset) {
    return check_client_data(options, data);
  }
  if (!data.empty()) return std::nullopt;
  return bad_request("the data is empty; publication_data_format \"binary\" would allow it");
}

std::optional<PermissionError> ChannelRules::check_client_data(
    const config::ChannelOptions& options, std::string_view data, bool is_parsed) const {
  using enum config::DataFormat;
  const config::DataFormat format = channel_.data_format_of(options);
  if (format == binary) return std::nullopt;
  if (data.empty() || !(is_parsed ? is_utf8(data) : proto::is_json(data))) {
    return bad_request(
        "the data is not JSON; to allow any bytes, set publication_data_format: binary in the "
        "namespace");
  }
  if (format == json_object && proto::JsonReader{data}.peek() != proto::JsonReader::Type::object) {
    return bad_request("the data is not a JSON object, which publication_data_format requires");
  }
  return std::nullopt;
}

std::optional<std::string> ChannelRules::check_size(std::size_t bytes) const {
  const std::size_t limit = max_publication_bytes();
  if (bytes <= limit) return std::nullopt;
  return std::to_string(bytes) + " bytes are more than channel.max_publication_size, which is " +
         std::to_string(limit);
}

}  // namespace gyre
