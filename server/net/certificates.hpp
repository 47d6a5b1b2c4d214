#pragma once

#include "config/sections/http_server.hpp"
#include "config/sections/tls.hpp"
#include "server/net/tls_context.hpp"

namespace gyre {

/// The TLS contexts of the external and the internal listener.
///
/// Threads: any, because it is immutable.
struct Certificates {
  struct Identity {
    config::Tls source;
    TlsContext context;  ///< Null if the listener has no TLS.
  };

  /// `config` must be valid. A listener whose PEM texts are the same as in `previous` keeps its
  /// context, so that its clients' session tickets stay valid across a reload.
  explicit Certificates(const config::HttpServer& config, const Certificates* previous = nullptr);

  Identity external;
  Identity internal;
};

}  // namespace gyre
