#pragma once

#include <string>

#include "config/config.hpp"
#include "config/report.hpp"

namespace gyre::config {

/// If `tls` is enabled, replaces each `*_pem` member that is base64 or a path by the PEM text it
/// stands for, or reports why not. Its keys start with `prefix`.
void resolve_pem(Tls& tls, const std::string& prefix, Report& report);

/// The rules for which `*_pem` members go together in an object that Gyre dials with.
void check_dial_tls(const Tls& tls, const std::string& prefix, Report& report);

}  // namespace gyre::config
