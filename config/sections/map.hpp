#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "config/schema/types.hpp"
#include "config/sections/proxy.hpp"

namespace gyre::config {

enum class MapMode {
  unset,
  ephemeral,    ///< Keys expire, and changes are not kept.
  recoverable,  ///< Keys expire, and the newest changes are kept.
  persistent,   ///< Keys stay, and the newest changes are kept.
};

/// What replaces the key that a client writes or removes.
enum class ClientKey { unset, client_id, user_id };

/// The options under `map` in a namespace. Zero means the default, which the functions apply.
struct MapOptions {
  MapMode mode = MapMode::unset;
  Duration key_ttl{};
  std::int64_t stream_size = 0;
  Duration stream_ttl{};
  Duration meta_ttl{};
  std::int64_t max_keys = 1'000'000;
  std::int64_t max_bytes = std::int64_t{256} << 20;

  std::int64_t default_page_size = 0;
  std::int64_t min_page_size = 0;
  std::int64_t max_page_size = 0;
  std::int64_t live_transition_max_publication_limit = 0;
  Duration subscribe_catch_up_timeout{};

  bool allow_publish_for_client = false;
  bool allow_publish_for_subscriber = false;
  bool allow_publish_for_anonymous = false;
  bool allow_remove_for_client = false;
  bool allow_remove_for_subscriber = false;
  bool allow_remove_for_anonymous = false;
  ClientKey client_key = ClientKey::unset;
  bool remove_client_on_unsubscribe = false;

  bool publish_proxy_enabled = false;
  bool remove_proxy_enabled = false;
  std::string publish_proxy_name = kDefaultProxy;
  std::string remove_proxy_name = kDefaultProxy;

  bool has_stream() const { return mode == MapMode::recoverable || mode == MapMode::persistent; }

  // These three are zero without a stream. The last is also zero in a persistent map.
  std::int64_t effective_stream_size() const;
  Duration effective_stream_ttl() const;
  Duration effective_meta_ttl() const;

  /// The entries in a page for a client that asks for `limit`.
  std::int64_t page_size(std::int64_t limit) const;
  /// The most changes in the result that ends a load.
  std::int64_t max_live_changes() const;
};

void add_rows(const Rows& rows, MapOptions& in);
/// For a namespace whose type is a map's. `report` is for its `map`.
void validate(const MapOptions& map, const SectionReport& report);

}  // namespace gyre::config
