#include "config/sections/map.hpp"

#include <algorithm>
#include <utility>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "config/schema/text.hpp"

namespace gyre::config {
namespace {

constexpr std::int64_t kDefaultPageSize = 100;
constexpr std::int64_t kDefaultMaxPageSize = 1000;

template <class T>
T unless_set(T value, T fallback) {
  return value != T{} ? value : fallback;
}

void add_map_storage(const Rows& rows, MapOptions& in) {
  using enum MapMode;
  rows.add("mode",
           choice(&in.mode, {{"", unset},
                             {"ephemeral", ephemeral},
                             {"recoverable", recoverable},
                             {"persistent", persistent}}),
           "Every map needs a [mode](maps.md#modes). It says whether keys expire, and whether "
           "changes are kept.");
  OPTION(key_ttl, "A key is removed this long after its last write. `persistent` has none.", kTime);
  OPTION(stream_size, "A map keeps this many changes for clients to catch up on. 0 means 100.",
         kCount);
  OPTION(stream_ttl, "The changes are dropped this long after the last. 0 means 1m.", kTime);
  OPTION(meta_ttl,
         "An unused `recoverable` map keeps its offset and epoch this long. 0 means `key_ttl` or "
         "ten times `stream_ttl`, whichever is longer.",
         kTime);
  OPTION(max_keys, "A write that would give one map more keys is refused.", kPositiveCount)
      .protective();
  OPTION(max_bytes, "A write that would give one map's entries more bytes is refused.", kQueueBytes)
      .protective();
}

void add_map_loading(const Rows& rows, MapOptions& in) {
  OPTION(default_page_size,
         "A page has this many entries, unless the client asks for another size. 0 means 100.",
         kCount);
  OPTION(min_page_size, "A smaller page size is raised to this. 0 means 100.", kCount);
  OPTION(max_page_size, "A larger page size is cut to this. 0 means 1000.", kCount);
  OPTION(live_transition_max_publication_limit,
         "The last result of a load has at most this many changes, unless the map changes faster "
         "than its pages are read. 0 means `max_page_size`, and below 0 there is no limit.",
         {-kMaxCount, kMaxCount});
  OPTION(subscribe_catch_up_timeout,
         "A whole load may take this long, or any time if it is below 0. With 0, each request "
         "must come within 5s of the last reply.",
         kSignedTime);
}

void add_map_writing(const Rows& rows, MapOptions& in) {
  OPTION(allow_publish_for_client, "Lets any authenticated user write keys.");
  OPTION(allow_publish_for_subscriber, "Lets authenticated subscribers write keys.");
  OPTION(allow_publish_for_anonymous, "Extends those two options to anonymous clients.");
  OPTION(allow_remove_for_client, "Lets any authenticated user remove keys.");
  OPTION(allow_remove_for_subscriber, "Lets authenticated subscribers remove keys.");
  OPTION(allow_remove_for_anonymous, "Extends those two options to anonymous clients.");
  using enum ClientKey;
  rows.add("client_key",
           choice(&in.client_key, {{"", unset}, {"client_id", client_id}, {"user_id", user_id}}),
           "Replaces the key that a client names, so that it can change only its own.")
      .protective();
  OPTION(remove_client_on_unsubscribe,
         "Removes the key that equals a client's id when its subscription ends.");
}

void add_map_proxies(const Rows& rows, MapOptions& in) {
  OPTION(publish_proxy_enabled, "Lets the backend decide each client's write.");
  OPTION(publish_proxy_name,
         "Names an item of `proxies`. `default` means `channel.proxy.map_publish`.");
  OPTION(remove_proxy_enabled, "Lets the backend decide each client's removal.");
  OPTION(remove_proxy_name,
         "Names an item of `proxies`. `default` means `channel.proxy.map_remove`.");
}

void check_map_lifetimes(const MapOptions& map, const SectionReport& report) {
  const auto forbid = [&](const char* name, bool is_set, const char* problem) {
    if (is_set) report.error(name, problem, "remove it, or change the mode");
  };
  const bool has_meta_ttl = map.meta_ttl != Duration{};
  if (map.mode == MapMode::persistent) {
    forbid("key_ttl", map.key_ttl != Duration{}, "is set, but a persistent map's keys stay");
    forbid("meta_ttl", has_meta_ttl, "is set, but a persistent map is never forgotten");
    return;
  }

  if (map.key_ttl == Duration{}) {
    report.error("key_ttl", "is needed, since keys expire in this mode", "write it like \"60s\"");
  }
  if (map.mode == MapMode::ephemeral) {
    const char* problem = "is set, but an ephemeral map keeps no changes";
    forbid("stream_size", map.stream_size != 0, problem);
    forbid("stream_ttl", map.stream_ttl != Duration{}, problem);
    forbid("meta_ttl", has_meta_ttl, problem);
  } else if (const Duration needed = std::max(map.key_ttl, map.effective_stream_ttl());
             has_meta_ttl && map.meta_ttl < needed) {
    report.error("meta_ttl", format_duration(map.meta_ttl) + " ends before key_ttl or stream_ttl",
                 "set it to " + format_duration(needed) + " or more");
  }
}

void check_page_sizes(const MapOptions& map, const SectionReport& report) {
  const auto require_order = [&](const char* name, std::int64_t size, const char* larger_name,
                                 std::int64_t larger) {
    if (larger == 0 || size <= larger) return;
    report.error(name, "is above " + std::string{larger_name}, "lower it, or raise the other");
  };
  require_order("min_page_size", map.min_page_size, "default_page_size", map.default_page_size);
  require_order("min_page_size", map.min_page_size, "max_page_size", map.max_page_size);
  require_order("default_page_size", map.default_page_size, "max_page_size", map.max_page_size);
}

}  // namespace

std::int64_t MapOptions::effective_stream_size() const {
  return has_stream() ? unless_set<std::int64_t>(stream_size, 100) : 0;
}

Duration MapOptions::effective_stream_ttl() const {
  return has_stream() ? unless_set<Duration>(stream_ttl, std::chrono::minutes{1}) : Duration{};
}

Duration MapOptions::effective_meta_ttl() const {
  if (mode != MapMode::recoverable) return {};
  const Duration stream = effective_stream_ttl();
  const Duration tenfold = 10 * std::min(stream, Duration{kCentury / 10});
  return unless_set(meta_ttl, std::max({tenfold, stream, key_ttl}));
}

std::int64_t MapOptions::page_size(std::int64_t limit) const {
  const std::int64_t wanted = limit > 0 ? limit : unless_set(default_page_size, kDefaultPageSize);
  return std::min(std::max(wanted, unless_set(min_page_size, kDefaultPageSize)),
                  unless_set(max_page_size, kDefaultMaxPageSize));
}

std::int64_t MapOptions::max_live_changes() const {
  if (live_transition_max_publication_limit < 0) return kMaxCount;
  return unless_set(live_transition_max_publication_limit,
                    unless_set(max_page_size, kDefaultMaxPageSize));
}

void add_rows(const Rows& rows, MapOptions& in) {
  add_map_storage(rows, in);
  add_map_loading(rows, in);
  add_map_writing(rows, in);
  add_map_proxies(rows.protective(), in);
}

void validate(const MapOptions& map, const SectionReport& report) {
  if (map.mode == MapMode::unset) {
    report.error("mode", "is needed in a map", "set it to ephemeral, recoverable or persistent");
  } else {
    check_map_lifetimes(map, report);
  }
  check_page_sizes(map, report);
  if (map.client_key != ClientKey::unset &&
      (map.publish_proxy_enabled || map.remove_proxy_enabled)) {
    report.error("client_key", "cannot be combined with a proxy, which chooses the key itself",
                 "remove one or the other");
  }
}

}  // namespace gyre::config
