#pragma once

#include <string_view>
#include <vector>

#include "config/schema/options.hpp"

/// The table of all options, put together from the rows of the sections.
namespace gyre::config {

struct Config;

constexpr std::string_view kNamespacesKey = "channel.namespaces";
constexpr std::string_view kWithoutNamespaceKey = "channel.without_namespace";
constexpr std::string_view kRpcNamespacesKey = "rpc.namespaces";
constexpr std::string_view kProxiesKey = "proxies";
constexpr std::string_view kConsumersKey = "consumers";

/// Every option outside the named lists, in the order in which they are printed.
Options options_of(Config& config);

/// The same for a default configuration, to look up keys and types. Never assign to these.
const Options& default_options();

std::vector<NamedList> named_lists_of(Config& config);

/// Every option, including those of the items of the named lists.
Options all_options_of(Config& config);

}  // namespace gyre::config
