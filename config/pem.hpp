#pragma once

#include <string>
#include <string_view>

#include "config/config.hpp"
#include "config/schema/report.hpp"

namespace gyre::config {

/// If `tls` is enabled, replaces each `*_pem` member that is base64 or a path by the PEM text it
/// stands for, or reports why not. Its keys start with `prefix`.
void resolve_pem(Tls& tls, const std::string& prefix, Report& report);

/// The rules for which `*_pem` members go together in an object that Gyre dials with.
void check_dial_tls(const Tls& tls, const std::string& prefix, Report& report);

/// The same for the object of an HTTP `endpoint`, whose scheme decides whether TLS is used.
void check_backend_tls(const Tls& tls, std::string_view endpoint, const std::string& prefix,
                       Report& report);

}  // namespace gyre::config
