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

/// The files of server/admin/page/. The build generates the definition.
std::span<const File> page_files();

/// For a route whose response needs no wait.
inline Async<HttpResponse> respond_with(HttpResponse response) { co_return response; }

/// Serves the page at `prefix/`, and the files that it loads under `prefix/admin/ui/`. The page
/// uses only relative URLs, so a reverse proxy may serve it under any other prefix.
void add_page_routes(Router& router, const std::string& prefix, const Route::Check& check);

}  // namespace gyre::admin
