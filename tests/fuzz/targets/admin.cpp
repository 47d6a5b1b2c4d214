// Parts: a Content-Type, a query, a body, and a Cookie header.

#include <nlohmann/json.hpp>

#include "server/admin/form.hpp"
#include "server/admin/page_json.hpp"
#include "server/admin/tokens.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::fuzz {

void fuzz_admin(std::string_view input) {
  HttpRequest request;
  request.headers.add("Content-Type", take_part(input));
  request.query = take_part(input);
  request.body = take_part(input);
  request.headers.add("Cookie", input);

  const std::string password = admin::form_field(request, "password");
  require(password.size() <= std::max(request.query.size(), request.body.size()),
          "a field comes from the request", password);

  const testing::ManualClock clock;
  const admin::AdminTokens tokens{"secret", "session", std::chrono::hours{1}, clock};
  const std::string_view token = admin::cookie(request.headers, "pass");
  require(!tokens.is_valid(token) && !tokens.is_valid(password), "a forged token is refused",
          token);

  std::string shown;
  proto::JsonWriter json{shown};
  admin::write_for_page(json,
                        proto::Publication{.data = request.body,
                                           .info = proto::ClientInfo{.conn_info = request.query}});
  require(nlohmann::json::accept(shown), "any payload is shown as JSON", shown);
}

}  // namespace gyre::fuzz
