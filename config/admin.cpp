#include "config/admin.hpp"

#include <utility>

#include "config/schema/text.hpp"

namespace gyre::config {

// Centrifugo starts without a password or a secret, so their lack is no error.
void check_admin(const Admin& admin, Report& report) {
  if (!admin.enabled || admin.insecure) return;
  for (const auto& [key, value] :
       {std::pair{"admin.password", &admin.password}, {"admin.secret", &admin.secret}}) {
    if (!value->empty()) continue;
    report.warn(key, "is not set, so nobody can sign in to the admin page",
                "set it to a long random text, or turn admin.enabled off");
  }
}

void check_admin_leaves_path(const Admin& admin, std::string_view path, const std::string& key,
                             Report& report) {
  if (!admin.enabled || !path.starts_with(admin.handler_prefix)) return;
  const std::string rest{path.substr(admin.handler_prefix.size())};
  if (!regex_matches("^/admin/(init|auth|api|ui|ui/.*)$", rest)) return;
  report.error(key, "is one of the admin page's paths", "change it, or admin.handler_prefix");
}

}  // namespace gyre::config
