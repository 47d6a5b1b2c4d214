#include "bench/load/protocol.hpp"

#include <numeric>

namespace gyre::load {

RejectedMessages Protocol::check(const HttpMessage& response, std::size_t count) const {
  const int status = response.status();
  if (status / 100 == 2) return {};
  RejectedMessages rejected{std::vector<std::size_t>(count), quote(response.first_line())};
  std::iota(rejected.positions.begin(), rejected.positions.end(), 0);
  if (status == 401) rejected.reason += "; check --api-key";
  if (status == 404) rejected.reason += "; check --api-port and --api-path";
  return rejected;
}

std::unique_ptr<Protocol> make_protocol(const Target& target, const Load& load) {
  if (target.dialect == "nats") return make_nats_protocol(target);
  if (target.dialect == "nchan") return make_nchan_protocol(target);
  return make_centrifugo_protocol(target, load);
}

void append_post(std::string& out, std::string_view path, std::string_view headers,
                 std::size_t body_size) {
  out.append("POST ").append(path).append(" HTTP/1.1\r\n").append(headers);
  out.append("Content-Length: ").append(std::to_string(body_size)).append("\r\n\r\n");
}

std::string post_headers(const Address& api) {
  return "Host: " + api.authority() + "\r\nContent-Type: application/json\r\n";
}

std::string quote(std::string_view text) {
  std::string safe{text.substr(0, 200)};
  for (char& letter : safe) {
    if (letter < ' ' || letter > '~') letter = '?';
  }
  return safe;
}

}  // namespace gyre::load
