#include "config/sections/http_api.hpp"

#include "config/schema/rows.hpp"

namespace gyre::config {

void add_rows(const Rows& rows, HttpApi& in) {
  OPTION(disabled, "Turn the server API off.").protective();
  OPTION(handler_prefix, "Its path.");
  OPTION(key, "The key that callers present. Empty: every call is refused.")
      .secret(Secret::password)
      .reloads()
      .ignored_if(in.insecure);
  OPTION(insecure, "Ask for no key.")
      .risk("gives the whole server API, with no key, to anyone in http_server.trusted_networks")
      .reloads();
  OPTION(external, "Serve it beside the clients, not on the internal listener.");
  using enum ApiErrorMode;
  rows.add("error_mode", choice(&in.error_mode, {{"", unset}, {"transport", transport}}),
           "`transport` reports a failed call by its HTTP status.");
  OPTION(max_request_body_size,
         "Bytes in a request's body. Empty: 1/32 of `node.memory_limit`, at most 64 MiB.",
         kMessageBytes)
      .protective();
  OPTION(max_batch_commands, "Commands in one request.", kPositiveCount).reloads().protective();
  OPTION(max_broadcast_channels, "Channels in one broadcast.", kPositiveCount)
      .reloads()
      .protective();
}

}  // namespace gyre::config
