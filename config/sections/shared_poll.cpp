#include "config/sections/shared_poll.hpp"

#include <algorithm>
#include <limits>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"

namespace gyre::config {
namespace {

constexpr Range kSignedCount{-kMaxCount, kMaxCount};

template <class Section, class T>
T positive_or_default(const Section& section, T Section::* member) {
  return section.*member > T{} ? section.*member : Section{}.*member;
}

}  // namespace

std::size_t SharedPoll::effective_concurrency_limit() const {
  return static_cast<std::size_t>(positive_or_default(*this, &SharedPoll::concurrency_limit));
}

Duration SharedPollOptions::effective_interval() const {
  constexpr Duration kTimerResolution = std::chrono::milliseconds{1};
  return std::max(positive_or_default(*this, &SharedPollOptions::refresh_interval),
                  kTimerResolution);
}

std::size_t SharedPollOptions::effective_batch_size() const {
  return static_cast<std::size_t>(
      positive_or_default(*this, &SharedPollOptions::refresh_batch_size));
}

std::size_t SharedPollOptions::effective_max_keys() const {
  return static_cast<std::size_t>(
      positive_or_default(*this, &SharedPollOptions::max_keys_per_connection));
}

Duration SharedPollOptions::effective_extra_delay() const {
  return positive_or_default(*this, &SharedPollOptions::track_expired_extra_delay);
}

Duration SharedPollOptions::effective_shutdown_delay() const {
  if (channel_shutdown_delay < Duration::zero()) return {};
  return positive_or_default(*this, &SharedPollOptions::channel_shutdown_delay);
}

void add_rows(const Rows& section, SharedPoll& in) {
  const Rows rows = section.reloading().protective();
  OPTION(hmac_secret_key,
         "This secret verifies the signatures with which clients track keys of a [shared "
         "poll](maps.md#shared-poll).")
      .secret(Secret::hmac_key);
  OPTION(hmac_previous_secret_key,
         "Signatures made with this secret are accepted too, while you rotate secrets.")
      .secret(Secret::hmac_key);
  OPTION(hmac_previous_secret_key_valid_until,
         "The previous secret stops working after this time, in Unix seconds. 0 means never.",
         {0, std::numeric_limits<std::int64_t>::max()});
  section.add("concurrency_limit", &in.concurrency_limit,
              "A node has at most this many polls in progress. The others wait.", kSignedCount);
}

void add_rows(const Rows& rows, SharedPollOptions& in) {
  OPTION(proxy_name,
         "Names the item of `proxies` that is polled. `default` means "
         "`channel.proxy.shared_poll_refresh`.")
      .protective();
  using enum PollMode;
  rows.add("mode",
           choice(&in.mode, {{"", unset}, {"versionless", versionless}, {"versioned", versioned}}),
           "With `versioned`, the backend gives each item a version. Otherwise the node compares "
           "data. A change needs a restart.");
  OPTION(refresh_interval, "Each tracked key is polled once in this time.", kSignedTime);
  OPTION(refresh_batch_size, "One poll asks for at most this many keys.", kSignedCount);
  OPTION(max_keys_per_connection, "A connection may track this many keys in each channel.",
         kSignedCount)
      .protective();
  OPTION(track_expired_extra_delay, "Keys stay tracked this long after their signature expires.",
         kSignedTime)
      .protective();
  OPTION(channel_shutdown_delay,
         "A node remembers a channel's epoch this long after its last subscriber, or not at all "
         "if this is below 0.",
         kSignedTime);
  OPTION(publish_enabled, "Allows the server API's `shared_poll_publish`. It needs `versioned`.");
}

void validate(const SharedPollOptions& poll, const SectionReport& report) {
  if (poll.publish_enabled && !poll.is_versioned()) {
    report.error("publish_enabled", "needs versions, to order a publish among the polls",
                 "set mode to versioned, or remove it");
  }
}

}  // namespace gyre::config
