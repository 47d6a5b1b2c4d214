#include "config/sections/http_api.hpp"

#include "config/schema/rows.hpp"

namespace gyre::config {

void add_rows(const Rows& rows, HttpApi& in) {
  OPTION(disabled, "Turns the [server API](server-api.md) off.").protective();
  OPTION(handler_prefix, "The API's methods are under this path.");
  OPTION(key, "Callers must present this key. Without one, every call is refused.")
      .secret(Secret::password)
      .reloads()
      .ignored_if(in.insecure);
  OPTION(insecure, "Serves the API to trusted networks without a key.")
      .risk("gives the whole server API, with no key, to anyone in http_server.trusted_networks")
      .reloads();
  OPTION(external, "Serves the API on the clients' listener, not the internal one.");
  using enum ApiErrorMode;
  rows.add("error_mode", choice(&in.error_mode, {{"", unset}, {"transport", transport}}),
           "With `transport`, a failed call has an HTTP error status, not 200.");
  OPTION(max_request_body_size,
         "Limits the bytes in a request's body. The default is 1/32 of `node.memory_limit`, at "
         "most 64 MiB.",
         kMessageBytes)
      .protective();
  OPTION(max_batch_commands, "Limits the commands in one request.", kPositiveCount)
      .reloads()
      .protective();
  OPTION(max_broadcast_channels, "Limits the channels in one broadcast.", kPositiveCount)
      .reloads()
      .protective();
}

}  // namespace gyre::config
