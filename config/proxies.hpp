#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

/// One proxy object of a Config, which must outlive it.
template <class ProxyType>
struct ProxyEntry {
  std::string key;
  ProxyType* proxy = nullptr;
  bool used = false;  ///< Whether some event is handed to it.
};

std::vector<ProxyEntry<Proxy>> proxies_of(Config& config);
std::vector<ProxyEntry<const Proxy>> proxies_of(const Config& config);

/// The rules for proxy objects, and for the options that name them.
void check_proxies(const Config& config, Report& report);

}  // namespace gyre::config
