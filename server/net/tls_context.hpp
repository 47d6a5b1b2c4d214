#pragma once

#include <memory>
#include <string>

#include "config/sections/tls.hpp"
#include "util/expected.hpp"

using SSL = struct ssl_st;
using SSL_CTX = struct ssl_ctx_st;

namespace gyre {

/// A listener's certificate, key and rules: TLS 1.2 and 1.3, with HTTP/1.1 only.
///
/// Threads: any. Copies share it.
using TlsContext = std::shared_ptr<SSL_CTX>;

struct TlsConfigError {
  std::string key;  ///< Within the TLS object.
  std::string problem;
  std::string remedy;
};

Expected<TlsContext, TlsConfigError> make_server_tls_context(const config::Tls& config);

/// The same for calls that the server makes: whom to trust, and the certificate to show, if any.
Expected<TlsContext, TlsConfigError> make_client_tls_context(const config::Tls& config);

/// One that trusts the system's roots. Made on first use: they take a megabyte.
const TlsContext& system_tls_context();

/// Makes a connection of such a context ask for, and verify, the context's `server_name` or else
/// `host`. Fails for a name that TLS cannot carry.
[[nodiscard]] bool set_expected_peer(SSL* ssl, const std::string& host);

/// OpenSSL's words for this thread's last failure, which it then forgets.
std::string take_tls_error();

}  // namespace gyre
