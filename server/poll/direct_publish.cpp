#include "server/poll/direct_publish.hpp"

#include <string>
#include <utility>

#include "proto/codec.hpp"

namespace gyre {
namespace {

constexpr std::string_view kDirectPublishMark = "1K";

}  // namespace

proto::Publication wrap_direct_publish(const proto::Publication& value) {
  std::string bytes{kDirectPublishMark};
  proto::append_record(value, bytes);
  return {.data = std::move(bytes)};
}

// With NATS's own wildcards, a channel can be sent the publications of others.
std::optional<proto::Publication> unwrap_direct_publish(const proto::Publication& carrier,
                                                        std::string_view channel) {
  const std::string_view bytes = *carrier.data;
  proto::Publication value;
  if (!bytes.starts_with(kDirectPublishMark) ||
      !proto::read_record(bytes.substr(kDirectPublishMark.size()), value) ||
      value.channel != channel) {
    return std::nullopt;
  }
  return value;
}

}  // namespace gyre
