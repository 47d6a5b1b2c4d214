#include "config/schema/rows.hpp"

namespace gyre::config {
namespace {

void add_status_transform(const Rows& rows, StatusTransform& in) {
  OPTION(status_code, "The backend's status.", {100, 999});
  OPTION(to_error.code, "The error that it stands for.", kCount);
  OPTION(to_error.message, "Its message: ASCII, at most 123 bytes.");
  OPTION(to_error.temporary, "Whether the client should try again.");
  OPTION(to_disconnect.code, "Or the disconnect that it stands for, from 3000.", {0, 4999});
  OPTION(to_disconnect.reason, "Its reason: ASCII, at most 123 bytes.");
}

}  // namespace

void add_backend_tls(const Rows& rows, Tls& in) {
  OPTION(enabled,
         "Use the keys below for an `https` endpoint. Otherwise the system's roots apply.");
  OPTION(server_ca_pem, "Trust these certificates in place of the system's roots.");
  OPTION(server_name, "The name to ask for and to verify. Empty: the endpoint's host.");
  OPTION(insecure_skip_verify, "Accept any certificate. For development.").risk =
      "lets anyone on the network path pose as the backend, read its calls and answer them";
  OPTION(cert_pem, "A certificate chain to show to the backend.");
  OPTION(key_pem, "Its private key.").secret = Secret::opaque;
  OPTION(client_ca_pem, "No effect on a call to the backend.");
}

void add_proxy(const Rows& rows, Proxy& in) {
  OPTION(endpoint,
         "The `http` or `https` URL. A user and password in it become Basic authorization.")
      .secret = Secret::in_url;
  OPTION(timeout, "How long a call may take. It may wait as long for its turn.", kPositiveTime);
  OPTION(http_headers, "Headers of the client's opening request to pass on.");
  OPTION(emulated_headers, "Entries of the connect command's `headers` to pass on.");
  OPTION(binary_encoding, "Send payloads in base64, as `b64data`.");
  OPTION(include_connection_meta, "Send the connection's `meta`.");
  OPTION(max_concurrent_calls, "Calls that the backend gets at once from the node.",
         {1, 1'000'000});  // Each has a permit from the start.
  OPTION(max_waiting_calls, "Calls that may wait for a turn. Any more fail at once.", kCount);
  OPTION(http.static_headers, "Headers for every call.").secret = Secret::opaque;
  rows.add("http.status_to_code_transforms",
           records(in.http.status_to_code_transforms, add_status_transform),
           "Answers that statuses other than 200 stand for. The first match counts.");
  add_backend_tls(rows.under("http.tls"), in.http.tls);
}

void add_rpc_options(const Rows& rows, RpcOptions& in) {
  OPTION(proxy_enabled, "Hand these methods to the backend.");
  OPTION(proxy_name, "One of `proxies`, or `default` for `rpc.proxy`.");
}

void add_rpc(const Rows& rows, Rpc& in) {
  OPTION(namespace_boundary, "Ends the namespace in a method's name.");
  add_rpc_options(rows.under("without_namespace"), in.without_namespace);
  OPTION(ping.enabled, "Answer one method with an empty result, to measure latency.");
  OPTION(ping.method, "That method's name.");
  add_proxy(rows.under("proxy"), in.proxy);
}

}  // namespace gyre::config
