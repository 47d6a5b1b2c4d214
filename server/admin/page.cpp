#include "server/admin/page.hpp"

#include <stdexcept>
#include <utility>

#include "server/http/error_responses.hpp"

namespace gyre::admin {
namespace {

// The page shows what strangers wrote. Should any of it ever be taken for markup, it can neither
// run nor call out; and with Trusted Types, a script that would parse markup fails at once.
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

Async<HttpResponse> answer_with(HttpResponse response) { co_return response; }

Route always(HttpResponse response, const Route::Check& screen) {
  return {.check_head = [screen](const HttpRequest& request) -> std::optional<HttpResponse> {
            if (request.method == "GET" || request.method == "HEAD") return screen(request);
            return refuse_method(request, "GET, HEAD");
          },
          .respond = [fixed = std::move(response)](
                         Loop&, const HttpRequest&) { return answer_with(fixed); }};
}

HttpResponse response_with(const File& file) {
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

void add_page_routes(Router& router, const std::string& prefix, const Route::Check& screen) {
  for (const File& file : page_files()) {
    if (file.name == "index.html") {
      router.add_directory(prefix, always(response_with(file), screen));
    } else {
      router.add(prefix + "/admin/ui/" + std::string{file.name},
                 always(response_with(file), screen));
    }
  }
  if (prefix.empty()) return;
  const std::string with_slash = '.' + prefix.substr(prefix.rfind('/')) + '/';
  router.add(prefix, always({.status = 307, .headers = {{"Location", with_slash}}}, screen));
}

}  // namespace gyre::admin
