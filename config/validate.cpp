#include "config/validate.hpp"

#include <set>

#include "config/admin.hpp"
#include "config/channels.hpp"
#include "config/clients.hpp"
#include "config/engines.hpp"
#include "config/events.hpp"
#include "config/listeners.hpp"
#include "config/proxies.hpp"
#include "config/rate_limits.hpp"
#include "config/schema/options.hpp"
#include "config/schema/text.hpp"

namespace gyre::config {
namespace {

template <class Item>
void check_names(const std::vector<Item>& list, std::string_view list_key, const std::string& noun,
                 Report& report) {
  std::set<std::string_view> names;
  for (const Item& item : list) {
    const std::string key = item_key(list_key, item.name) + ".name";
    if (!regex_matches(R"(^[-\w.]{2,}$)", item.name)) {
      report.error(key, item.name.empty() ? "is missing" : "is not a valid name",
                   "use two or more ASCII letters, digits, hyphens, underscores or dots");
    } else if (!names.insert(item.name).second) {
      report.error(key, "is taken by an earlier " + noun, "rename or remove one");
    }
  }
}

}  // namespace

void validate(const Config& config, Report& report) {
  check_listeners(config, report);
  check_admin(config.admin, report);
  check_clients(config, report);
  check_names(config.channel.namespaces, kNamespacesKey, "namespace", report);
  check_names(config.rpc.namespaces, kRpcNamespacesKey, "namespace", report);
  check_names(config.proxies, kProxiesKey, "proxy", report);
  check_channels(config.channel, report);
  check_engines(config, report);
  check_proxies(config, report);
  check_events(config, report);
  check_rate_limits(config, report);
}

}  // namespace gyre::config
