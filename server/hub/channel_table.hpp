#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include <boost/unordered/unordered_flat_set.hpp>

#include "server/hub/live_channel.hpp"
#include "util/sharded.hpp"

namespace gyre {

/// Owns channels and finds them by name. A slot of the table is only a pointer, so a channel costs
/// about 15 bytes here, and a lookup touches no other channel.
///
/// Threads: one at a time.
class ChannelTable {
 public:
  LiveChannel* find(std::string_view name) const {
    const auto found = channels_.find(name);
    return found == channels_.end() ? nullptr : found->get();
  }

  LiveChannel& add(std::unique_ptr<LiveChannel> channel) {
    return **channels_.insert(std::move(channel)).first;
  }

  void destroy(const LiveChannel& channel) {
    channels_.erase(channels_.find(std::string_view{channel.name}));
    shrink_if_sparse(channels_);
  }

  auto begin() const { return channels_.begin(); }
  auto end() const { return channels_.end(); }

 private:
  using Entry = std::unique_ptr<LiveChannel>;

  static std::string_view name_of(std::string_view name) { return name; }
  static std::string_view name_of(const Entry& channel) { return channel->name; }

  struct Hash {
    using is_transparent = void;
    std::size_t operator()(const auto& key) const { return NameHash{}(name_of(key)); }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const auto& one, const auto& other) const {
      return name_of(one) == name_of(other);
    }
  };

  boost::unordered_flat_set<Entry, Hash, Equal> channels_;
};

}  // namespace gyre
