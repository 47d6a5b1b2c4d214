#include "config/schema/options.hpp"

#include <algorithm>
#include <cctype>

#include "config/events.hpp"
#include "config/schema/rows.hpp"
#include "config/schema/text.hpp"

namespace gyre::config {
namespace {

void add_listeners(const Rows& rows, HttpServer& in) {
  OPTION(address, "The address to listen on. Empty: every interface.");
  OPTION(port, "The port to listen on. 0, by flag or variable: any free port.", kPort);
  OPTION(internal_address,
         "The address for the API, the admin page, metrics and health checks. Empty: `address`.");
  OPTION(internal_port, "The port for them. Empty: `port`. 0: any free port.", kPort);
  OPTION(tls_external, "Keep `tls` off the internal listener.");
  OPTION(trusted_networks,
         "Who may use [what asks for no key](tls.md#endpoints-without-a-key): addresses, ranges "
         "like `203.0.113.0/24`, and `private` for all that are not routed on the internet.");
  OPTION(allowed_hosts,
         "The server's own host names, where it [checks them](tls.md#host-names) to stop DNS "
         "rebinding. IP addresses and `localhost` always work.");
}

void add_listener_tls(const Rows& rows, Tls& in) {
  OPTION(enabled, "Speak TLS. Without it the other keys are not looked at.");
  OPTION(cert_pem, "The certificate chain.");
  OPTION(key_pem, "Its private key.").secret = Secret::opaque;
  OPTION(client_ca_pem, "Demand a client certificate signed by one of these.");
  OPTION(server_ca_pem, "No effect on a listener.");
  OPTION(server_name, "No effect on a listener.");
  OPTION(insecure_skip_verify, "No effect on a listener.");
}

void add_process(const Rows& rows, Config& in) {
  OPTION(log.level, "The least important lines that are logged.");
  OPTION(log.file,
         "Append JSON lines to this file. Empty: text on a terminal, else JSON on standard error.");
  OPTION(node.name, "The node's name in the API's `info`. Empty: `<hostname>_<port>`.");
  OPTION(node.threads, "Event loops. 0: one for each CPU that the process may use.", {0, 1024});
  OPTION(node.io_uring, "Hand a fan-out's sends to the kernel together, where the system allows.");
  OPTION(node.memory_limit,
         "Bytes of memory that the node [shares out](limits.md#memory) among its bounds. Empty: "
         "the cgroup's limit, or the machine's memory if that is less.",
         {kGiB / 32, 1024 * 1024 * kGiB});
  OPTION(shutdown.drain, "Send the clients away evenly over this time, while all else goes on.",
         kDelay);
  OPTION(shutdown.timeout, "How long a graceful stop may take, after `drain`.", kPositiveTime);
  OPTION(pid_file, "A file that holds the process id while the server runs.");
  OPTION(bans.file,
         "Where [bans](bans.md#on-disk) are kept. The first ban creates the file. Empty: "
         "`gyre-bans.db` in `$STATE_DIRECTORY`, or else, unless the engine stores them, in the "
         "working directory.");
}

void add_websocket_options(const Rows& rows, WebSocketOptions& in) {
  OPTION(handler_prefix, "Its path.");
  OPTION(message_size_limit, "Bytes in a message from a client, as sent.", kMessageBytes);
  OPTION(write_timeout, "How long a write may go without progress.", kPositiveTime);
  OPTION(compression, "Accept `permessage-deflate`.");
  OPTION(compression_level,
         "1 is fastest, 9 smallest. -1: zlib's default. -2: Huffman coding only.", {-2, 9});
  OPTION(compression_min_size, "Only messages of more bytes than this are compressed.", kCount);
  OPTION(decompressed_message_size_limit,
         "Bytes in a message from a client, inflated. 0: ten times `message_size_limit`.",
         {0, kGiB});
}

void add_websocket(const Rows& rows, WebSocket& in) {
  OPTION(disabled, "Turn the endpoint off.");
  add_websocket_options(rows, in);
}

void add_uni_websocket(const Rows& rows, UniWebSocket& in) {
  OPTION(enabled, "Turn the endpoint on.");
  add_websocket_options(rows, in);
  OPTION(join_push_messages, "Merge waiting pushes into one message, a line each.");
  OPTION(disable_disconnect_push, "Send no `disconnect` push before closing.");
  OPTION(disable_closing_handshake, "Close the socket without a close frame.");
}

void add_stream(const Rows& rows, HttpStream& in) {
  OPTION(enabled, "Turn the endpoint on.");
  OPTION(handler_prefix, "Its path.");
  OPTION(max_request_body_size, "Bytes in the body of the opening request.", kMessageBytes);
}

void add_response_transform(const Rows& rows, CodeTransform<ToHttpResponse>& in) {
  OPTION(code, "The error's or the disconnect's code.", kErrorOrDisconnectCode);
  OPTION(to.status_code, "The response's status.", {200, 599});
  OPTION(to.body, "Its body. Empty: the text of the code.");
}

void add_uni_stream(const Rows& rows, HttpStream& in) {
  add_stream(rows, in);
  OPTION(connect_code_to_http_response.enabled,
         "Answer a failed connect with an HTTP status, not a `disconnect` push.");
  rows.add("connect_code_to_http_response.transforms",
           records(in.connect_code_to_http_response.transforms, add_response_transform),
           "The response for each code. Any other gets 500.");
}

void add_endpoints(const Rows& rows, Config& in) {
  OPTION(emulation.handler_prefix,
         "The path to which `sse` and `http_stream` clients post commands.");
  OPTION(emulation.max_request_body_size, "Bytes in such a request's body.", kMessageBytes);
  OPTION(init.enabled, "Turn on an endpoint that answers `{}`, for opening a connection early.");
  OPTION(init.handler_prefix, "Its path.");
  OPTION(http_api.disabled, "Turn the server API off.");
  OPTION(http_api.handler_prefix, "Its path.");
  OPTION(http_api.key, "The key that callers present. Empty: every call is refused.").secret =
      Secret::password;
  OPTION(http_api.insecure, "Ask for no key.").risk =
      "gives the whole server API, with no key, to anyone in http_server.trusted_networks";
  OPTION(http_api.external, "Serve it beside the clients, not on the internal listener.");
  OPTION(http_api.error_mode, "`transport` reports a failed call by its HTTP status.");
  OPTION(http_api.max_request_body_size,
         "Bytes in a request's body. Empty: 1/32 of `node.memory_limit`, at most 64 MiB.",
         kMessageBytes);
  OPTION(http_api.max_batch_commands, "Commands in one request.", kPositiveCount);
  OPTION(http_api.max_broadcast_channels, "Channels in one broadcast.", kPositiveCount);
  OPTION(health.enabled, "Turn the health endpoint on, and the readiness check at `/ready`.");
  OPTION(health.handler_prefix, "Its path.");
}

void add_prometheus(const Rows& rows, Prometheus& in) {
  OPTION(enabled, "Serve [metrics](metrics.md).");
  OPTION(handler_prefix, "Their path.");
  OPTION(instrument_http_handlers, "Count HTTP requests by route, method and status.");
  OPTION(recovered_publications_histogram, "Record how many publications each recovery sends.");
}

void add_admin(const Rows& rows, Admin& in) {
  OPTION(enabled, "Serve the [admin page](admin.md).");
  OPTION(handler_prefix, "Its path. Empty: the root.");
  OPTION(password, "What a visitor signs in with. Changing it signs everyone out.").secret =
      Secret::password;
  OPTION(secret, "Signs the visitors' tokens. Changing it signs everyone out.").secret =
      Secret::hmac_key;
  OPTION(insecure, "Ask for no password.").risk =
      "gives the whole server API, with no password, to anyone in http_server.trusted_networks";
  OPTION(external, "Serve it beside the clients, not on the internal listener.");
}

template <class Item, class AddRows>
NamedList named_list(std::string_view key, std::vector<Item>& list, AddRows add_rows) {
  return {std::string{key},
          [&list] {
            std::vector<std::string> names(list.size());
            std::ranges::transform(list, names.begin(), &Item::name);
            return names;
          },
          [&list]() -> std::string& { return list.emplace_back().name; },
          item_options(list, add_rows)};
}

}  // namespace

Options options_of(Config& config) {
  Options options;
  add_process({options, ""}, config);
  add_listeners({options, "http_server."}, config.http_server);
  add_listener_tls({options, "http_server.tls."}, config.http_server.tls);
  add_listener_tls({options, "http_server.internal_tls."}, config.http_server.internal_tls);
  add_engines({options, ""}, config);
  add_client({options, "client."}, config.client);
  add_channel({options, "channel."}, config.channel);
  add_rpc({options, "rpc."}, config.rpc);
  add_events({options, "events."}, config.events);
  add_websocket({options, "websocket."}, config.websocket);
  add_uni_websocket({options, "uni_websocket."}, config.uni_websocket);
  add_stream({options, "sse."}, config.sse);
  add_stream({options, "http_stream."}, config.http_stream);
  add_uni_stream({options, "uni_sse."}, config.uni_sse);
  add_uni_stream({options, "uni_http_stream."}, config.uni_http_stream);
  add_endpoints({options, ""}, config);
  add_prometheus({options, "prometheus."}, config.prometheus);
  add_admin({options, "admin."}, config.admin);
  return options;
}

std::vector<NamedList> named_lists_of(Config& config) {
  return {named_list(kNamespacesKey, config.channel.namespaces, add_channel_options),
          named_list(kRpcNamespacesKey, config.rpc.namespaces, add_rpc_options),
          named_list(kProxiesKey, config.proxies, add_proxy)};
}

Options all_options_of(Config& config) {
  Options options = options_of(config);
  for (const NamedList& list : named_lists_of(config)) {
    std::size_t index = 0;
    for (const std::string& name : list.names()) {
      std::ranges::move(list.item(index++, item_key(list.key, name) + '.'),
                        std::back_inserter(options));
    }
  }
  return options;
}

const Option* find_option(const Options& options, std::string_view key) {
  const auto found = std::ranges::find(options, key, &Option::key);
  return found == options.end() ? nullptr : &*found;
}

std::string item_key(std::string_view list, std::string_view name) {
  return std::string{list}.append("[").append(name).append("]");
}

std::string variable_of(std::string_view key) {
  std::string name;
  for (const unsigned char c : key) {
    if (c != ']') name += std::isalnum(c) != 0 ? static_cast<char>(std::toupper(c)) : '_';
  }
  return name;
}

}  // namespace gyre::config
