#pragma once

#include <span>
#include <string>
#include <string_view>

#include "server/http/router.hpp"

namespace gyre::admin {

struct File {
  std::string_view name;
  std::string_view bytes;
};

/// All of server/admin/page/. The build writes the definition.
std::span<const File> page_files();

/// Serves the page at `prefix/`, and the files that it loads under `prefix/admin/ui/`. It names
/// everything by relative addresses, so a proxy in front may give it any other prefix.
void add_page_routes(Router& router, const std::string& prefix, const Route::Check& screen);

}  // namespace gyre::admin
