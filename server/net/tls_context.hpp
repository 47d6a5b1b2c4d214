#pragma once

#include <memory>
#include <string>

#include "config/sections/tls.hpp"
#include "util/expected.hpp"

using SSL = struct ssl_st;
using SSL_CTX = struct ssl_ctx_st;

namespace gyre {

/// Certificates, keys and settings for TLS 1.2 and 1.3. Copies share one OpenSSL context.
///
/// Threads: any.
using TlsContext = std::shared_ptr<SSL_CTX>;

struct TlsConfigError {
  std::string key;  ///< Relative to the TLS section of the configuration.
  std::string problem;
  std::string remedy;
};

/// For a listener. It negotiates only HTTP/1.1.
Expected<TlsContext, TlsConfigError> make_server_tls_context(const config::Tls& config);

/// For outbound connections: which servers to trust, and the client certificate, if any.
Expected<TlsContext, TlsConfigError> make_client_tls_context(const config::Tls& config);

/// A client context that trusts the system's root certificates. It is created on first use, because
/// they take a megabyte.
const TlsContext& system_tls_context();

/// Sets the name that a client connection sends (SNI) and verifies: the context's `server_name` if
/// it has one, otherwise `host`. Returns false for a name that TLS cannot carry.
[[nodiscard]] bool set_expected_peer(SSL* ssl, const std::string& host);

/// Returns the text of this thread's last OpenSSL error, and clears the error queue.
std::string take_tls_error();

}  // namespace gyre
