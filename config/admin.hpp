#pragma once

#include <string>
#include <string_view>

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

void check_admin(const Admin& admin, Report& report);

/// For a `path` that another endpoint has on the admin page's listener, by its option `key`.
void check_admin_leaves_path(const Admin& admin, std::string_view path, const std::string& key,
                             Report& report);

}  // namespace gyre::config
