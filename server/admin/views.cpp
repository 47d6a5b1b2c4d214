#include "server/admin/views.hpp"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "server/api/ask_nodes.hpp"
#include "server/api/service.hpp"
#include "server/client/client.hpp"
#include "server/client/registry.hpp"
#include "server/cluster/shared_bans.hpp"
#include "server/hub/channel_service.hpp"
#include "server/hub/map_service.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"

namespace gyre::admin {
namespace {

using cluster::ChannelCounts;
using cluster::SubscriberList;
using proto::JsonWriter;

constexpr std::size_t kMaxRows = 100;
constexpr std::size_t kHistoryPage = 25;
constexpr std::size_t kEntriesPage = 25;

// The orders of rows. Each also accepts a view that has the same members as a row.

constexpr auto kBusier = [](const auto& a, const auto& b) {
  return a.subscribers != b.subscribers ? a.subscribers > b.subscribers : a.channel < b.channel;
};

constexpr auto kByUser = [](const auto& a, const auto& b) {
  return a.user != b.user ? a.user < b.user : a.client < b.client;
};

/// Keeps the first `kCount` of the rows that it is offered, by `kOrder`.
template <class Row, auto kOrder, std::size_t kCount = kMaxRows>
class FirstRows {
 public:
  /// Lets a caller skip the copying of a row that would not be kept.
  bool wants(const auto& row) const {
    return rows_.size() < kCount || kOrder(row, *rows_.rbegin());
  }

  void offer(Row row) {
    rows_.insert(std::move(row));
    if (rows_.size() > kCount) rows_.erase(std::prev(rows_.end()));
  }

  std::vector<Row> rows() const { return {rows_.begin(), rows_.end()}; }

 private:
  std::set<Row, decltype(kOrder)> rows_;
};

/// A page of subscribers and one more, which shows that there is a next page.
template <class Row>
using FirstSubscribers = FirstRows<Row, kByUser, kMaxRows + 1>;

/// Finds `text` in any letter case. Returns nothing if `text` is not UTF-8.
std::optional<Regex> caseless_search_for(std::string_view text) {
  std::string pattern = R"((?i)\Q)";
  for (const char c : text) {
    // Everything between \Q and \E is literal, so only a backslash has to be written outside them.
    pattern += c == '\\' ? std::string{R"(\E\\\Q)"} : std::string{c};
  }
  std::string cause;
  return Regex::compile(pattern, cause);
}

Async<EngineResult<ChannelCounts>> own_reply(const ApiContext& node, Loop& loop,
                                             cluster::BusiestQuestion question) {
  struct RowView {
    std::string_view channel;
    std::uint64_t subscribers;
  };
  const std::set<std::string_view> among{question.among.begin(), question.among.end()};
  FirstRows<ChannelCounts::Entry, kBusier> busiest;
  std::uint64_t total = 0;
  const std::optional<Regex> wanted = caseless_search_for(question.text);
  const auto matches = [&](std::string_view channel) {
    if (!among.empty() && !among.contains(channel)) return false;
    return question.text.empty() || (wanted && wanted->search(channel));
  };
  const auto count = [&](std::string_view channel, std::size_t subscribers) {
    ++total;
    if (busiest.wants(RowView{channel, subscribers})) {
      busiest.offer({std::string{channel}, subscribers});
    }
  };
  for (std::size_t shard = 0; shard < Hub::kShardCount; ++shard) {
    co_await MaybeYield{loop, Work::api};
    node.hub.for_each_channel(shard, matches, count);
  }
  co_return ChannelCounts{busiest.rows(), total};
}

Async<EngineResult<SubscriberList>> own_reply(const ApiContext& node, Loop& loop,
                                              cluster::SubscribersQuestion question) {
  struct RowView {
    std::string_view user, client;
  };
  struct Collected {
    std::mutex mutex;
    std::uint64_t total = 0;
    FirstSubscribers<SubscriberList::Entry> first;
  };
  const auto collected = std::make_shared<Collected>();
  const ClientSelector everyone{.any_user = true};
  auto visiting = node.clients.visit(loop, everyone, [collected, question](const Client& client) {
    if (!client.subscriptions().contains(question.channel)) return;
    const std::lock_guard lock{collected->mutex};
    ++collected->total;
    const RowView row{client.user(), client.id()};
    const RowView after{question.after_user, question.after_client};
    if (kByUser(after, row) && collected->first.wants(row)) {
      collected->first.offer({client.user(), std::string{client.id()}});
    }
  });
  co_await visiting;
  co_return SubscriberList{collected->first.rows(), collected->total, node.node_name};
}

template <class Question>
auto ask_every_node(api::Call call, const Question& question) {
  return api::ask_all_nodes(call, question, own_reply(call.node, call.loop, question));
}

/// The busiest of the channels that any node lists, by the sum of their counts.
std::vector<ChannelCounts::Entry> busiest_of(std::span<const ChannelCounts> nodes) {
  std::map<std::string_view, std::uint64_t> sums;
  for (const ChannelCounts& node : nodes) {
    for (const auto& [channel, subscribers] : node.entries) sums[channel] += subscribers;
  }
  FirstRows<ChannelCounts::Entry, kBusier> busiest;
  for (const auto& [channel, sum] : sums) busiest.offer({std::string{channel}, sum});
  return busiest.rows();
}

}  // namespace

void serve_views_to_peers(const std::shared_ptr<const ApiContext>& node) {
  const auto respond = [node](auto question) {
    return own_reply(*node, node->peers.home(), std::move(question));
  };
  node->peers.answer<cluster::BusiestQuestion>(respond);
  node->peers.answer<cluster::SubscribersQuestion>(respond);
}

Async<ViewResult> view_channels(api::Call call, const HttpRequest& request) {
  cluster::BusiestQuestion question{.text = request.query_parameter("text")};
  auto asking = ask_every_node(call, question);
  const auto nodes = co_await asking;
  if (!nodes) co_return nodes.error();

  // Nodes share channels, so their totals cannot be added up.
  std::set<std::string_view> listed;
  std::uint64_t most = 0;
  for (const ChannelCounts& node : *nodes) {
    for (const auto& entry : node.entries) listed.insert(entry.channel);
    most = std::max(most, node.total);
  }
  const bool exact = nodes->size() == 1 || most <= kMaxRows;
  std::vector<ChannelCounts::Entry> busiest = busiest_of(*nodes);

  // A channel that made one node's list may have just missed another's.
  if (!exact) {
    for (const auto& entry : busiest) question.among.push_back(entry.channel);
    auto recounting = ask_every_node(call, question);
    const auto recounted = co_await recounting;
    if (!recounted) co_return recounted.error();
    busiest = busiest_of(*recounted);
  }

  std::string out;
  JsonWriter json{out};
  json.begin_object().key("total").number(std::max<std::uint64_t>(most, listed.size()));
  json.key("exact").boolean(exact).key("channels").begin_array();
  for (const auto& [channel, subscribers] : busiest) {
    json.begin_object().key("name").string(channel);
    json.key("subscribers").number(subscribers).end_object();
  }
  json.end_array().end_object();
  co_return std::move(out);
}

Async<ViewResult> view_subscribers(api::Call call, const HttpRequest& request) {
  // A cursor is the client ID and the user of the previous page's last row, with a space between.
  const std::string cursor = request.query_parameter("cursor");
  std::string_view after_user = cursor;
  const std::string_view after_client = take_until(" ", after_user);
  const cluster::SubscribersQuestion question{request.query_parameter("channel"),
                                              std::string{after_user}, std::string{after_client}};
  const auto options = call.options_of_subscription(question.channel);
  if (!options) co_return options.error();
  auto asking = ask_every_node(call, question);
  const auto nodes = co_await asking;
  if (!nodes) co_return nodes.error();

  struct Row {
    std::string_view user, client, node;
  };
  FirstSubscribers<Row> first;
  std::uint64_t total = 0;
  for (const SubscriberList& list : *nodes) {
    total += list.total;
    for (const auto& [user, client] : list.entries) first.offer({user, client, list.node});
  }
  std::vector<Row> rows = first.rows();
  std::string next;
  if (rows.size() > kMaxRows) {
    rows.pop_back();
    next.append(rows.back().client).append(" ").append(rows.back().user);
  }

  std::string out;
  JsonWriter json{out};
  json.begin_object().key("total").number(total).key("cursor").string(next);
  json.key("subscribers").begin_array();
  for (const auto& [user, client, node] : rows) {
    json.begin_object().key("user").string(user).key("client").string(client);
    json.key("node").string(node).end_object();
  }
  json.end_array().end_object();
  co_return std::move(out);
}

Async<ViewResult> view_presence(api::Call call, const HttpRequest& request) {
  const std::string channel = request.query_parameter("channel");
  const auto options = call.options_of(channel);
  if (!options) co_return options.error();
  // This is not logged as a refusal, because the page asks it of every channel that it shows.
  if (!(*options)->presence) co_return api::kNotAvailable;

  auto counting = api::presence_stats(call, {channel});
  const auto stats = co_await counting;
  if (!stats) co_return stats.error();

  api::PresenceRequest query{channel, {request.query_parameter("cursor"), kMaxRows}};
  auto reading = api::presence_page(call, std::move(query));
  auto page = co_await reading;
  if (!page) co_return page.error();
  co_await MaybeYield{call.loop, Work::api};
  std::ranges::sort(page->clients, [](const auto& a, const auto& b) { return kByUser(*a, *b); });

  std::string out;
  JsonWriter json{out};
  json.begin_object().key("clients").number(stats->clients).key("users").number(stats->users);
  json.key("cursor").string(page->next).key("entries").begin_array();
  for (const auto& client : page->clients) write_for_page(json, *client);
  json.end_array().end_object();
  co_return std::move(out);
}

Async<ViewResult> view_history(api::Call call, const HttpRequest& request) {
  const std::string channel = request.query_parameter("channel");
  const auto options = call.options_of(channel);
  if (!options) co_return options.error();
  if (!(*options)->has_history()) co_return api::kNotAvailable;

  HistoryQuery query{.reverse = true, .max_bytes = api::max_history_bytes(call.node)};
  if (const std::string before = request.query_parameter("before"); !before.empty()) {
    const std::uint64_t offset = parse_integer<std::uint64_t>(before).value_or(0);
    if (offset == 0) co_return call.refuse(api::kBadRequest, "before is not an offset", channel);
    query.since.emplace().offset = offset;
  }
  // If the publications are too large for one read, the page is halved until they fit.
  const auto held = call.node.rules().share(**options);
  EngineResult<HistoryPage> page = HistoryPage{};
  std::size_t rows = kHistoryPage;
  for (;; rows /= 2) {
    query.limit = static_cast<int>(rows + 1);
    if (rows == 1) query.max_bytes = 0;
    auto reading = call.node.channels.history(call.loop, {channel, *held}, query);
    page = co_await reading;
    if (!page) co_return call.fail(page.error(), channel);
    if (!page->gave_up_at_bytes) break;
  }

  const std::span publications{page->publications};
  std::string out;
  JsonWriter json{out};
  json.begin_object().key("offset").number(page->top.offset).key("epoch").string(page->top.epoch);
  json.key("more").boolean(publications.size() > rows).key("publications").begin_array();
  for (const auto& publication : publications.first(std::min(publications.size(), rows))) {
    co_await MaybeYield{call.loop, Work::api};
    write_for_page(json, *publication);
  }
  json.end_array().end_object();
  co_return std::move(out);
}

Async<ViewResult> view_entries(api::Call call, const HttpRequest& request) {
  const std::string channel = request.query_parameter("channel");
  const auto options = call.options_of_map(channel);
  if (!options) co_return options.error();
  const MapStateQuery query{.size = {kEntriesPage}, .cursor = request.query_parameter("cursor")};
  auto reading = call.node.maps.read(call.loop, {channel, **options}, query);
  const EngineResult<MapPage> page = co_await reading;
  if (!page) co_return call.fail_in_map(page.error(), channel);

  std::string out;
  JsonWriter json{out};
  json.begin_object().key("keys").number(page->key_count).key("offset").number(page->top.offset);
  json.key("cursor").string(page->next).key("entries").begin_array();
  for (const MapEntry& entry : page->entries) {
    co_await MaybeYield{call.loop, Work::api};
    write_for_page(json.begin_object().key("publication"), *entry.publication);
    json.key("time").number(entry.time_ms).end_object();
  }
  json.end_array().end_object();
  co_return std::move(out);
}

Async<ViewResult> view_kind(api::Call call, const HttpRequest& request) {
  // A bad name is no error here, since the page's other queries report it.
  const config::ChannelOptions* options =
      call.node.rules().find(request.query_parameter("channel"));
  std::string kind = "stream";
  if (options != nullptr && !options->is_stream()) kind = options->is_map() ? "map" : "shared_poll";
  co_return R"({"kind":")" + kind + R"("})";
}

Async<ViewResult> view_block(api::Call call, const HttpRequest& request) {
  const std::string user = request.query_parameter("user");
  if (user.empty()) co_return call.bad_request("user is required");
  const std::optional<std::int64_t> until = call.node.bans.bans().blocked_until(user);

  std::string out;
  JsonWriter json{out};
  json.begin_object().key("blocked").boolean(until.has_value());
  if (until && *until != Ban::kForever) json.key("expire_at").number(*until);
  json.end_object();
  co_return std::move(out);
}

}  // namespace gyre::admin
