#pragma once

#include <string>
#include <string_view>

#include "config/schema/types.hpp"

namespace gyre::config {

/// A `*_pem` member may be given as PEM text, as base64 or as a path. After loading, if the section
/// is enabled and in use, it is empty or holds the PEM text.
struct Tls {
  bool enabled = false;
  std::string cert_pem;
  std::string key_pem;
  std::string client_ca_pem;  ///< A listener demands a client certificate signed by one of these.

  // The rest apply only to connections that Gyre opens.
  std::string server_ca_pem;  ///< If empty, the system's root certificates are trusted.
  bool insecure_skip_verify = false;
  std::string server_name;
};

// The three uses of a TLS section have the same keys, but describe them differently.
void add_listener_tls_rows(const Rows& section, Tls& in);
void add_backend_tls_rows(const Rows& section, Tls& in);
void add_engine_tls_rows(const Rows& section, Tls& in);

/// If `tls` is enabled, replaces each `*_pem` member that is base64 or a path by the PEM text that
/// it stands for, or reports why it cannot.
void resolve_pem(Tls& tls, const SectionReport& report);

void validate_listener_tls(const Tls& tls, const SectionReport& report);
/// For a connection that Gyre opens.
void validate_dial_tls(const Tls& tls, const SectionReport& report);
/// The same for calls to an HTTP `endpoint`, whose scheme decides whether TLS is used.
void validate_backend_tls(const Tls& tls, std::string_view endpoint, const SectionReport& report);

}  // namespace gyre::config
