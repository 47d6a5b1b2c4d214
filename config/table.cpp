#include "config/table.hpp"

#include <algorithm>
#include <iterator>
#include <string>

#include "config/config.hpp"
#include "config/schema/rows.hpp"

namespace gyre::config {
namespace {

template <class Item>
NamedList named_list(std::string_view key, std::vector<Item>& list) {
  return {std::string{key},
          [&list] {
            std::vector<std::string> names(list.size());
            std::ranges::transform(list, names.begin(), &Item::name);
            return names;
          },
          [&list]() -> std::string& { return list.emplace_back().name; },
          Rows::item_options<Item>(list, add_rows)};
}

}  // namespace

Options options_of(Config& config) {
  Options options;
  const Rows rows{options};
  add_rows(rows.under("log"), config.log);
  add_rows(rows.under("node"), config.node);
  add_rows(rows.under("shutdown"), config.shutdown);
  rows.add("pid_file", &config.pid_file, "This file holds the process id while the server runs.");
  add_rows(rows.under("bans"), config.bans);
  add_rows(rows.under("http_server"), config.http_server);
  add_rows(rows.under("engine"), config.engine);
  add_rows(rows.under("broker"), config.broker);
  add_rows(rows.under("presence_manager"), config.presence_manager);
  add_rows(rows.under("map_broker"), config.map_broker);
  add_rows(rows.under("client"), config.client);
  add_rows(rows.under("channel"), config.channel);
  add_rows(rows.under("shared_poll"), config.shared_poll);
  add_rows(rows.under("rpc"), config.rpc);
  add_rows(rows.under("events"), config.events);
  add_transport_rows(rows, config);
  add_rows(rows.under("http_api"), config.http_api);
  add_rows(rows.under("health"), config.health);
  add_rows(rows.under("prometheus"), config.prometheus);
  add_rows(rows.under("admin"), config.admin);
  return options;
}

const Options& default_options() {
  static Config defaults;
  static const Options options = options_of(defaults);
  return options;
}

std::vector<NamedList> named_lists_of(Config& config) {
  return {named_list(kNamespacesKey, config.channel.namespaces),
          named_list(kRpcNamespacesKey, config.rpc.namespaces),
          named_list(kProxiesKey, config.proxies), named_list(kConsumersKey, config.consumers)};
}

Options all_options_of(Config& config) {
  Options options = options_of(config);
  for (const NamedList& list : named_lists_of(config)) {
    std::ranges::move(list.options(), std::back_inserter(options));
  }
  return options;
}

}  // namespace gyre::config
