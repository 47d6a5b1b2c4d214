#include "config/sections/origin_pattern.hpp"

#include "util/regex.hpp"

namespace gyre::config {
namespace {

/// A pattern cut into three parts. The first ends with `://` and the last starts with `:`, unless
/// they are empty.
struct OriginParts {
  std::string scheme, host, port;
};

OriginParts parts_of_origin(std::string_view pattern) {
  const std::size_t scheme_end = pattern.find("://");
  const std::size_t host_start = scheme_end == pattern.npos ? 0 : scheme_end + 3;
  const std::string_view rest = pattern.substr(host_start);
  const std::string_view host = rest.substr(0, rest.find(':'));
  return {std::string{pattern.substr(0, host_start)}, std::string{host},
          std::string{rest.substr(host.size())}};
}

bool is_address_pattern(std::string_view host) {
  return regex_matches(R"(^\{?\d+[\d,}]*\.[-\d.*?,{}\[\]]*$)", host);
}

}  // namespace

std::optional<Glob> compile_origin_pattern(std::string_view pattern, std::string& cause) {
  const auto [scheme, host, port] = parts_of_origin(pattern);
  if (!is_address_pattern(host)) return Glob::compile(pattern, cause);
  // A star in the scheme, as in `*://10.*`, still has to match letters.
  const std::string schemes = scheme.find('*') == std::string::npos ? scheme : "http{,s}://";
  return Glob::compile(schemes + host + port, cause, "[0-9.:]");
}

std::optional<std::string> remedy_for_loose_wildcard(std::string_view pattern) {
  const auto [scheme, host, port] = parts_of_origin(pattern);
  // `*` and `https://*` are meant to match every domain.
  if (is_address_pattern(host) || !regex_matches(R"(\w)", host)) return std::nullopt;
  // A pattern with a path, or with nothing that could match a scheme, matches no origin at all.
  const bool matches_scheme = !scheme.empty() || host.starts_with('*') || host.starts_with("http");
  if (!matches_scheme || host.find('/') != std::string::npos) return std::nullopt;

  if (regex_matches(R"(\w\*$)", host)) {
    return "write \"" + scheme + host.substr(0, host.size() - 1) + (port.empty() ? "{,:*}" : port) +
           '"';
  }
  // The last two labels are the registered domain.
  if (regex_matches(R"(\*\w[\w-]*\.\w+$)", host)) {
    const std::string domain = host.substr(host.rfind('*') + 1);
    return "write \"" + (scheme.empty() ? "http{,s}://" : scheme) + "{,*.}" + domain + port + '"';
  }
  // The same two mistakes after a dot, before a hyphen, or among alternatives at the end.
  if (regex_matches(R"(\*([\w-]+\.(\w+|\{[\w,]+\}))?((,[^{}]*)?\})?$)", host)) {
    return "list each domain in full";
  }
  return std::nullopt;
}

bool matches_any_site(const std::string& pattern) {
  std::string cause;
  const auto glob = compile_origin_pattern(pattern, cause);
  if (!glob) return false;
  // Any site can put its script in a sandboxed frame, whose origin is "null".
  for (const char* origin : {"https://any-site.com", "http://any-site.com", "null"}) {
    if (glob->matches(origin)) return true;
  }
  // Every host on one port, or every host under a public top-level domain.
  return regex_matches(R"(^((https?|[^:]*[*{][^:]*)://)?[*.]*\*(\.[a-z]+)?(:[\d*]+)?$)", pattern) &&
         !regex_matches(R"(\.(localhost|local|internal|test)\b)", pattern);
}

}  // namespace gyre::config
