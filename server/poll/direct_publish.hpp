#pragma once

#include <optional>
#include <string_view>

#include "proto/messages.hpp"

// How a `shared_poll_publish` travels through the broker. It is wholly inside the data of an
// ordinary publication, so that every broker carries its key, version and epoch, even NATS in raw
// mode. docs/formats.md describes the bytes.

namespace gyre {

/// `value` has its channel, key, version, epoch and data.
proto::Publication wrap_direct_publish(const proto::Publication& value);

/// Returns nothing unless `carrier` holds a direct publish for this channel.
std::optional<proto::Publication> unwrap_direct_publish(const proto::Publication& carrier,
                                                        std::string_view channel);

}  // namespace gyre
