#include "config/schema/secrets.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string_view>
#include <variant>

#include "config/schema/text.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

using Texts = std::vector<std::string>;

/// Whether `text` holds the placeholder of some template tool. A random secret may contain any of
/// their marks, so each form must enclose what looks like a variable's name, and the short forms
/// must also be the whole value or its last word.
bool holds_placeholder(std::string_view text) {
  static const Regex forms = [] {
    const std::string upper = R"([A-Z]+\d*[A-Z]*(_[A-Z\d]+)*)";                // JWT_SECRET
    const std::string lower = R"([A-Za-z][a-z]+([A-Z][a-z]{2,}|_[a-z\d]+)*)";  // jwtSecret
    const std::string name = '(' + upper + '|' + lower + ')';
    // `docker run --env-file` keeps the quotes around a value.
    const auto last_word = [](const std::string& form) {
      return R"((^["']?|\s)()" + form + R"()["']?$)";
    };
    return compile_constant(join(
        {
            R"(\$\{[A-Za-z_][\w.]*((:|:?[-=?+])[^}]*)?\})",  // ${X}, ${X:-default}, ${env:X}
            R"(\{\{[-\s]*[.$]?[A-Za-z_][^{}]*\}\})",         // {{ x }}, {{ .Values.x }}
            R"(\$\([A-Z][A-Z\d_]{2,}\))",                    // a$(NAME)b
            R"(\$[A-Z]{3,}(_[A-Z]{3,})+)",                   // a$JWT_SECRET
            R"(^[\w.-]*[-_.:/]\$[A-Z]{3,}$)",                // whsec_$KEY
            last_word(R"(\$\{.*\}|\$\(.*\)|<%.*%>)"),        // $(cat file), <%= x %>
            last_word(R"(\$(env:)?)" + name),                // $X
            last_word(R"(<[A-Za-z][\w\s.:/#-]*>)"),          // <your-secret>
            last_word('%' + name + R"(%|%env\(.*\)%)"),      // %X%
            last_word('@' + upper + "@|__" + upper + "__"),  // @X@, __X__
            last_word(R"([#%]?\{[A-Za-z_.:-]+\}#?)"),        // {x}, #{X}#
            last_word(R"(\(\([A-Za-z_./-]+\)\))"),           // ((x))
        },
        "|"));
  }();
  return forms.search(trim(text));
}

/// Whether `text` asks the reader for a secret, says where one is kept, or is what a script prints
/// for a missing value.
bool stands_in_for_secret(std::string_view text) {
  static const Regex forms = compile_constant(join(
      {
          R"((?i)change[-_ ]?(me|this|in[-_ ]prod)|replace[-_ ]?(me|this|with)|placeholder)",
          R"(^your[-_ ].*(secret|key|password|token)|(secret|key|password|token)[-_ ]here$)",
          R"(^(op|sm|ssm|file|vault|ref\+\w+)://|^(vault|arn:aws):|^/(var/)?run/secrets/)",
          R"(^ENC\[.*\]$|^@Microsoft\.KeyVault\()",
          R"(^(null|nil|none|undefined|todo)$)",
      },
      "|"));
  return forms.search(trim(text));
}

struct SecretText {
  std::string text;
  std::size_t advised_size = 0;
};

constexpr std::size_t kAdvisedPasswordSize = 16;
constexpr std::size_t kAdvisedHmacKeySize = 32;  // RFC 7518, section 3.2, for HS256.

/// The parts are taken as they are written, since a URL with a placeholder may not parse.
void add_url_secrets(const std::string& url, std::vector<SecretText>& secrets) {
  static const Regex credentials =
      compile_constant(R"(^\s*(\w[\w+]*://)?(?P<user>[^:/]*:)?(?P<password>[^/]*)@)");
  static const Regex parameter = compile_constant(R"(=(?P<value>.*))");
  if (const auto found = credentials.capture(url)) {
    // Without a colon it may be a token or only a user's name, so it has no advised length.
    secrets.push_back(
        {found->at("password"), found->at("user").empty() ? 0 : kAdvisedPasswordSize});
  }
  const std::size_t query = url.find('?');
  if (query == std::string::npos) return;
  for (const std::string& pair : split(std::string_view{url}.substr(query), '&')) {
    const auto found = parameter.capture(pair);
    // A JWKS URL has {{name}} placeholders of its own.
    if (found && pair.find("{{") == std::string::npos) secrets.push_back({found->at("value")});
  }
}

std::vector<SecretText> secrets_in(const Option& option) {
  std::vector<SecretText> secrets;
  for (const std::string& text : texts_of(option)) {
    switch (option.secret) {
      case Secret::none:
        break;
      case Secret::hmac_key:
        secrets.push_back({text, kAdvisedHmacKeySize});
        break;
      case Secret::password:
      case Secret::remote_password:
        secrets.push_back({text, kAdvisedPasswordSize});
        break;
      case Secret::opaque:
        secrets.push_back({text});
        break;
      case Secret::in_url:
        add_url_secrets(text, secrets);
        break;
      case Secret::in_urls:
        for (const std::string& url : split(text, ',')) add_url_secrets(url, secrets);
        break;
    }
  }
  std::erase_if(secrets, [](const SecretText& secret) { return secret.text.empty(); });
  return secrets;
}

bool has_placeholder_secret(const Option& option) {
  // Another server's password is whatever that server says, even if that is "changeme".
  const bool protects_gyre = option.secret == Secret::hmac_key || option.secret == Secret::password;
  return std::ranges::any_of(secrets_in(option), [&](const SecretText& secret) {
    return holds_placeholder(secret.text) || (protects_gyre && stands_in_for_secret(secret.text));
  });
}

/// Whether the option has a `${...}` anywhere but in a secret, where it may be random text.
bool has_literal_braces(const Option& option) {
  static const Regex braces = compile_constant(R"(\$\{[A-Za-z_].*\})");
  const auto has_braces = [](const std::string& text) { return braces.search(text); };
  return std::ranges::any_of(texts_of(option), has_braces) &&
         std::ranges::none_of(secrets_in(option), has_braces, &SecretText::text);
}

}  // namespace

Texts texts_of(const Option& option) {
  if (const auto* text = std::get_if<std::string*>(&option.member)) return {**text};
  if (const auto* list = std::get_if<Texts*>(&option.member)) return **list;
  Texts values;
  if (const auto* map = std::get_if<StringMap*>(&option.member)) {
    std::ranges::transform(**map, std::back_inserter(values), &StringMap::value_type::second);
  }
  return values;
}

bool holds_secret(const Option& option) { return !secrets_in(option).empty(); }

void check_placeholders(const Options& options, Report& report) {
  const std::string references = "${NAME} as the whole value, or ${GYRE_VAR_NAME} as a part of it";
  for (const Option& option : options) {
    if (has_placeholder_secret(option)) {
      report.error(option.key, "holds a placeholder, whose literal text would be the secret",
                   "write a real secret (openssl rand -hex 32 makes one), or " + references);
    } else if (has_literal_braces(option)) {
      report.warn(option.key, "holds a ${...} that is taken literally",
                  "write the value itself, or " + references);
    }
  }
}

void check_secret_lengths(const Options& options, Report& report) {
  for (const Option& option : options) {
    for (const auto& [text, advised_size] : secrets_in(option)) {
      if (text.size() >= advised_size) continue;
      report.warn(option.key,
                  "holds a secret of fewer than " + std::to_string(advised_size) +
                      " bytes, which could be guessed",
                  "make a longer one with: openssl rand -hex 32");
      break;
    }
  }
}

}  // namespace gyre::config
