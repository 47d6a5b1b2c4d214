#include "server/net/certificates.hpp"

namespace gyre {
namespace {

Certificates::Identity identity_for(const config::Tls& tls, const Certificates::Identity* old) {
  if (!tls.enabled) return {};
  if (old != nullptr && old->source.cert_pem == tls.cert_pem &&
      old->source.key_pem == tls.key_pem && old->source.client_ca_pem == tls.client_ca_pem) {
    return *old;
  }
  return {tls, *make_server_tls_context(tls)};
}

}  // namespace

Certificates::Certificates(const config::HttpServer& config, const Certificates* previous)
    : external{identity_for(config.tls, previous != nullptr ? &previous->external : nullptr)} {
  if (!config.has_internal_listener()) return;
  const bool has_own = config.internal_tls.enabled || config.tls_external;
  internal = identity_for(has_own ? config.internal_tls : config.tls,
                          previous != nullptr ? &previous->internal : nullptr);
}

}  // namespace gyre
