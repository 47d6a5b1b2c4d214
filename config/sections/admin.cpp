#include "config/sections/admin.hpp"

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"

namespace gyre::config {

void add_rows(const Rows& rows, Admin& in) {
  OPTION(enabled, "Serves the [admin page](admin.md).");
  OPTION(handler_prefix, "The admin page is under this path, by default the root.");
  OPTION(password, "Visitors sign in with this password. Changing it signs everyone out.")
      .secret(Secret::password)
      .reloads()
      .ignored_if(in.insecure);
  OPTION(secret, "This secret signs the visitors' tokens. Changing it signs everyone out.")
      .secret(Secret::hmac_key)
      .reloads()
      .ignored_if(in.insecure);
  OPTION(insecure, "Serves the admin page to trusted networks without a password.")
      .risk(
          "gives the whole server API, with no password, to anyone in http_server.trusted_networks")
      .reloads();
  OPTION(external, "Serves the admin page on the clients' listener, not the internal one.");
}

void validate(const Admin& admin, const SectionReport& report) {
  if (!admin.enabled || admin.insecure) return;
  // Centrifugo starts without a password or a secret, so these are only warnings.
  const char* problem = "is not set, so nobody can sign in to the admin page";
  const char* remedy = "set it to a long random text, or turn admin.enabled off";
  if (admin.password.empty()) report.warn("password", problem, remedy);
  if (admin.secret.empty()) report.warn("secret", problem, remedy);
}

}  // namespace gyre::config
