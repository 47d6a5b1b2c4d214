#include "server/client/reply_size.hpp"

#include <algorithm>
#include <utility>

namespace gyre {
namespace {

// The keys and the offset of a publication, or the keys of a client's info.
constexpr std::size_t kKeysBytes = 56;

std::size_t max_info_bytes(const proto::ClientInfo& info) {
  return kKeysBytes + max_quoted_bytes(info.user) + max_quoted_bytes(info.client) +
         info.conn_info.size() + info.chan_info.size();
}

}  // namespace

std::size_t max_quoted_bytes(std::string_view text) {
  constexpr std::size_t kEscapeBytes = 6;
  const auto escaped = static_cast<std::size_t>(std::ranges::count_if(text, [](unsigned char c) {
    return c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&';
  }));
  return text.size() + (kEscapeBytes - 1) * escaped + 4;  // Quotes and a separator, or a length.
}

std::size_t max_encoded_bytes(const proto::Publication& publication) {
  constexpr std::size_t kNumberBytes = 32;  // Another key, and a number or an epoch.
  std::size_t bytes = kKeysBytes + publication.data->size();
  if (publication.version != 0) bytes += kNumberBytes;
  if (!publication.epoch.empty()) bytes += kNumberBytes + publication.epoch.size();
  if (!publication.channel.empty()) bytes += kNumberBytes + max_quoted_bytes(publication.channel);
  if (!publication.key.empty()) bytes += kNumberBytes + max_quoted_bytes(publication.key);
  if (!publication.tags->empty()) bytes += kNumberBytes;
  for (const auto& [key, value] : *publication.tags) {
    bytes += max_quoted_bytes(key) + max_quoted_bytes(value);
  }
  if (publication.info) bytes += max_info_bytes(*publication.info);
  return bytes;
}

std::size_t max_encoded_bytes(std::span<const SharedPublication> publications) {
  std::size_t bytes = 0;
  for (const SharedPublication& one : publications) bytes += max_encoded_bytes(*one);
  return bytes;
}

std::size_t reply_bytes(const Publications& publications) {
  if (publications.size() == 1) return publications.front()->payload_bytes();
  return max_encoded_bytes(publications);
}

std::size_t reply_bytes(const proto::ClientInfo& client) {
  return max_quoted_bytes(client.client) + max_info_bytes(client);
}

std::optional<CommandError> check_size(const ChannelRules& rules, std::size_t bytes) {
  std::optional<std::string> reason = rules.check_size(bytes);
  if (!reason) return std::nullopt;
  return CommandError{proto::errors::too_large, std::move(*reason)};
}

}  // namespace gyre
