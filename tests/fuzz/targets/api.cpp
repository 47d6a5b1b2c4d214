// Parts: calls of the server API, each a method, a space and a body. No method is the legacy route.

#include "proto/json_reader.hpp"
#include "tests/fuzz/offline_node.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/fuzz/transcript.hpp"
#include "util/utf8.hpp"

namespace gyre::fuzz {

void fuzz_api(std::string_view input) {
  OfflineNode node;
  node.add_subscribers();
  while (!input.empty()) {
    std::string_view body = take_part(input);
    const std::string method{take_part(body, " ")};
    const HttpResponse response = node.post(method.empty() ? "/api" : "/api/" + method, body);
    if (response.status != 200) continue;
    check_json_body(response.body);
    require(method.empty() || !is_utf8(body) || proto::is_json(body),
            "a body that is not JSON is refused", body);
  }
  node.finish();
}

}  // namespace gyre::fuzz
