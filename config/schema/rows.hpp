#pragma once

#include <limits>

#include "config/schema/options.hpp"

/// What the files that fill the table of options share.
namespace gyre::config {

constexpr std::int64_t kGiB = std::int64_t{1} << 30;
constexpr std::int64_t kMaxCount = std::numeric_limits<std::int32_t>::max();
// Far beyond any use, yet a clock's reading plus two of these cannot overflow.
constexpr std::int64_t kCentury = Duration{std::chrono::hours{24 * 365 * 100}}.count();
constexpr std::int64_t kHour = Duration{std::chrono::hours{1}}.count();

constexpr Range kCount{0, kMaxCount};
constexpr Range kPositiveCount{1, kMaxCount};
constexpr Range kPort{0, 65535};
constexpr Range kErrorOrDisconnectCode{100, 4999};
constexpr Range kMessageBytes{1, kGiB};
constexpr Range kQueueBytes{1, 1024 * kGiB};
constexpr Range kTime{0, kCentury};
constexpr Range kPositiveTime{1, kCentury};
constexpr Range kSignedTime{-kCentury, kCentury};
constexpr Range kDelay{0, kHour};

template <class Enum>
Choice choice(Enum* member, std::vector<std::string> names, bool lenient = false) {
  return {std::move(names), [member] { return static_cast<std::size_t>(*member); },
          [member](std::size_t index) { *member = static_cast<Enum>(index); }, lenient};
}

inline Choice member_of(LogLevel* member) {
  return choice(member, {"trace", "debug", "info", "warn", "error", "fatal", "none"}, true);
}
inline Choice member_of(RecoveryMode* member) { return choice(member, {"stream", "cache"}); }
inline Choice member_of(DataFormat* member) {
  return choice(member, {"", "json", "json_object", "binary"});
}
inline Choice member_of(SlowConsumer* member) { return choice(member, {"disconnect", "latest"}); }
inline Choice member_of(ApiErrorMode* member) { return choice(member, {"", "transport"}); }
template <class Plain>
Plain* member_of(Plain* member) {
  return member;
}

/// Appends the rows of one section.
struct Rows {
  Options& options;
  std::string prefix;

  /// Returns the new row, so that the caller can set its `secret` or its `risk`.
  Option& add(const char* name, Option::Member member, const char* meaning,
              Range range = {}) const {
    return options.emplace_back(Option{prefix + name, std::move(member), meaning, range});
  }

  Rows under(const std::string& section) const { return {options, prefix + section + '.'}; }
};

// A row's key is spelled by its member, so the two cannot drift apart.
#define OPTION(member, ...) rows.add(#member, member_of(&in.member), __VA_ARGS__)

/// The options that `add_rows` gives one item of a list.
template <class Item, class AddRows>
auto item_options(std::vector<Item>& list, AddRows add_rows) {
  return [&list, add_rows](std::size_t index, const std::string& prefix) {
    Options options;
    add_rows({options, prefix}, list[index]);
    return options;
  };
}

template <class Item, class AddRows>
Records records(std::vector<Item>& list, AddRows add_rows) {
  return {[&list] { return list.size(); }, [&list](std::size_t count) { list.assign(count, {}); },
          item_options(list, add_rows)};
}

void add_client(const Rows& rows, Client& in);
void add_channel(const Rows& rows, Channel& in);
void add_channel_options(const Rows& rows, ChannelOptions& in);
void add_engines(const Rows& rows, Config& in);
void add_redis(const Rows& rows, Redis& in);
void add_backend_tls(const Rows& rows, Tls& in);
void add_proxy(const Rows& rows, Proxy& in);
void add_rpc(const Rows& rows, Rpc& in);
void add_rpc_options(const Rows& rows, RpcOptions& in);

}  // namespace gyre::config
