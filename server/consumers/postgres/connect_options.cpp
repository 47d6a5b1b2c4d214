#include "server/consumers/postgres/connect_options.hpp"

#include <libpq-fe.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <new>
#include <system_error>

#include <openssl/x509.h>

#include "config/schema/text.hpp"
#include "config/sections/postgres_dsn.hpp"
#include "server/net/resolver.hpp"
#include "util/strings.hpp"

namespace gyre::consumers::postgres {
namespace {

/// libpq reads an empty name as its default file in ~/.postgresql, and a missing file as none.
constexpr const char* kNoFile = "/dev/null/none";

/// libpq's keywords, each with the value that a PG* variable or libpq itself gives it.
Parameters libpq_defaults() {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options{PQconndefaults(),
                                                                             PQconninfoFree};
  if (!options) throw std::bad_alloc{};
  Parameters defaults;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    defaults[option->keyword] = option->val != nullptr ? option->val : "";
  }
  return defaults;
}

bool is_readable(const std::string& path) { return ::access(path.c_str(), R_OK) == 0; }

/// Before version 16, libpq cannot be told to trust the system's certificates.
std::string system_roots_file() {
  if (const char* chosen = std::getenv(X509_get_default_cert_file_env())) return chosen;
  if (is_readable(X509_get_default_cert_file())) return X509_get_default_cert_file();
  return std::string{X509_get_default_cert_dir()} + "/ca-certificates.crt";
}

bool has_own_roots_file() {
  const char* home = std::getenv("HOME");
  return home != nullptr && is_readable(std::string{home} + "/.postgresql/root.crt");
}

/// libpq verifies the name in `host`, and connects to `hostaddr` if that is given.
void verify_other_name(Parameters& parameters, const std::string& name) {
  std::string_view hosts = parameters[parameters["hostaddr"].empty() ? "host" : "hostaddr"];
  std::string_view ports = parameters["port"];
  const bool has_one_port = ports.find(',') == std::string_view::npos;
  std::vector<std::string> addresses;
  std::vector<std::string> address_ports;
  while (!hosts.empty()) {
    const DnsResult found = Resolver::system_lookup(std::string{take_until(",", hosts)});
    const std::string_view port = has_one_port ? ports : take_until(",", ports);
    if (!found) continue;
    addresses.insert(addresses.end(), found->begin(), found->end());
    address_ports.resize(addresses.size(), std::string{port});
  }
  if (addresses.empty()) return;  // libpq then reports the failed lookup.
  parameters["host"] = join(std::vector(addresses.size(), name), ",");
  parameters["hostaddr"] = join(addresses, ",");
  parameters["port"] = join(address_ports, ",");
}

/// PostgreSQL writes `min` for minutes, and means milliseconds by a number alone.
std::optional<std::chrono::milliseconds> parse_postgres_time(std::string text) {
  std::erase(text, ' ');
  if (text.ends_with("min")) text.resize(text.size() - 2);
  auto time = config::parse_duration(text);
  if (!time) time = config::parse_duration(text + "ms");
  if (!time || time->count() < 0) return std::nullopt;
  return std::chrono::ceil<std::chrono::milliseconds>(*time);
}

}  // namespace

ConnectOptions::ConnectOptions(std::string_view dsn, const config::Tls& tls) {
  const config::PostgresDsn parsed = *config::parse_postgres_dsn(dsn);
  max_connections_ = parsed.max_connections;
  const Parameters defaults = libpq_defaults();
  for (const auto& [key, value] : parsed.parameters) {
    (defaults.contains(key) ? parameters_ : settings_)[key] = value;
  }
  take_timeout("statement_timeout", statement_timeout_);
  take_timeout("idle_in_transaction_session_timeout", idle_timeout_);
  const auto in_effect = [&](const std::string& key) {
    return parameters_.contains(key) ? parameters_[key] : defaults.at(key);
  };

  if (parse_integer<int>(in_effect("connect_timeout")).value_or(0) <= 0) {
    parameters_["connect_timeout"] = "10";
  }
  parameters_["client_encoding"] = "UTF8";
  parameters_["fallback_application_name"] = "gyre";
  const std::string roots = in_effect("sslrootcert");
  if (tls.enabled) {
    apply(tls);
    for (const char* key : {"host", "hostaddr", "port"}) {
      if (!server_name_.empty()) parameters_[key] = in_effect(key);
    }
  } else if (roots == "system") {
    parameters_["sslrootcert"] = system_roots_file();
    parameters_["sslmode"] = "verify-full";
  } else if (roots.empty() && in_effect("sslmode") == "verify-full" && !has_own_roots_file()) {
    parameters_["sslrootcert"] = system_roots_file();
  }
}

void ConnectOptions::apply(const config::Tls& tls) {
  may_use_plain_text_ = parameters_["sslmode"] == "prefer" || parameters_["sslmode"] == "allow";
  server_name_ = tls.server_name;
  parameters_["gssencmode"] = "disable";  // It would take the place of TLS.
  parameters_["sslmode"] = tls.insecure_skip_verify ? "require" : "verify-full";
  parameters_["sslrootcert"] = tls.insecure_skip_verify    ? kNoFile
                               : tls.server_ca_pem.empty() ? system_roots_file()
                                                           : as_file(tls.server_ca_pem);
  parameters_["sslcert"] = tls.cert_pem.empty() ? kNoFile : as_file(tls.cert_pem);
  parameters_["sslkey"] = tls.key_pem.empty() ? kNoFile : as_file(tls.key_pem);
}

std::string ConnectOptions::as_file(const std::string& pem) {
  const MemoryFile& file = pem_files_.emplace_back(pem);
  if (!file.is_written())
    throw std::system_error{errno, std::generic_category(), "cannot pass a certificate to libpq"};
  return file.path();
}

std::vector<Parameters> ConnectOptions::attempts() const {
  std::vector<Parameters> all{parameters_};
  if (!server_name_.empty()) verify_other_name(all.front(), server_name_);
  if (may_use_plain_text_) all.emplace_back(parameters_)["sslmode"] = "disable";
  return all;
}

// A value that is not a time stays among the settings, so that PostgreSQL says what is wrong.
void ConnectOptions::take_timeout(const std::string& setting, std::chrono::milliseconds& timeout) {
  const auto found = settings_.find(setting);
  if (found == settings_.end()) return;
  const std::optional<std::chrono::milliseconds> given = parse_postgres_time(found->second);
  if (!given) return;
  if (given->count() > 0) timeout = *given;
  settings_.erase(found);
}

}  // namespace gyre::consumers::postgres
