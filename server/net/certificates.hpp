#pragma once

#include "config/sections/http_server.hpp"
#include "config/sections/tls.hpp"
#include "server/net/tls_context.hpp"

namespace gyre {

/// What the two listeners show to their clients.
///
/// Threads: any; it never changes.
struct Certificates {
  struct Identity {
    config::Tls source;
    TlsContext context;  ///< Null: no TLS.
  };

  /// `config` has passed checkconfig. A listener whose PEM texts are those of the `predecessor`
  /// keeps its context, so that its clients' session tickets stay good.
  explicit Certificates(const config::HttpServer& config,
                        const Certificates* predecessor = nullptr);

  Identity external;
  Identity internal;
};

}  // namespace gyre
