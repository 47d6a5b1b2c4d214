#include "server/admin/page.hpp"

#include <stdexcept>
#include <utility>

#include "server/http/error_responses.hpp"

namespace gyre::admin {
namespace {

// The page shows untrusted text. If any of it were ever parsed as markup, this policy would keep it
// from running or making requests. With Trusted Types, a script that tries to parse markup fails.
constexpr const char* kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

std::string_view media_type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  throw std::logic_error{"the admin page has a file of no known type: " + std::string{name}};
}

Route static_route(HttpResponse response, const Route::Check& check) {
  return {.check_head = [check](const HttpRequest& request) -> std::optional<HttpResponse> {
            if (request.method == "GET" || request.method == "HEAD") return check(request);
            // HAProxy's default health check is `OPTIONS /`.
            if (request.method == "OPTIONS") return HttpResponse{};
            return refuse_method(request, "GET, HEAD");
          },
          .respond = [fixed = std::move(response)](
                         Loop&, const HttpRequest&) { return respond_with(fixed); }};
}

HttpResponse file_response(const File& file) {
  return {.content_type = media_type_of(file.name),
          .body = std::string{file.bytes},
          .headers = {{"Content-Security-Policy", kContentSecurityPolicy},
                      {"Cross-Origin-Opener-Policy", "same-origin"},
                      {"Cross-Origin-Resource-Policy", "same-origin"},
                      {"Referrer-Policy", "no-referrer"},
                      {"X-Content-Type-Options", "nosniff"},
                      {"X-Frame-Options", "DENY"},
                      // An upgrade must not leave a browser with a mix of two versions.
                      {"Cache-Control", "no-cache"}}};
}

}  // namespace

void add_page_routes(Router& router, const std::string& prefix, const Route::Check& check) {
  for (const File& file : page_files()) {
    if (file.name == "index.html") {
      router.add_directory(prefix, static_route(file_response(file), check));
    } else {
      router.add(prefix + "/admin/ui/" + std::string{file.name},
                 static_route(file_response(file), check));
    }
  }
  if (prefix.empty()) return;
  const std::string with_slash = '.' + prefix.substr(prefix.rfind('/')) + '/';
  router.add(prefix, static_route({.status = 307, .headers = {{"Location", with_slash}}}, check));
}

}  // namespace gyre::admin
