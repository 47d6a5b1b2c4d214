#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

class HttpServerSection : public ConfigTest {
 protected:
  static Loaded load_key(const std::string& value) {
    return load({.flags = {{"http_server.tls.enabled", "true"},
                           {"http_server.tls.cert_pem", kPem},
                           {"http_server.tls.key_pem", value}}});
  }

  static constexpr const char* kPem = "-----BEGIN X-----\nAAAA\n";
};

TEST_F(HttpServerSection, Listeners) {
  expect_rule("http_server.address", "http_server.address: 127.0.0.1:80",
              "http_server.address: '::1'");
  expect_rule("http_server.internal_port", "http_server.internal_port: 65536",
              "http_server.internal_port: 65535");
  write("x.pem", kPem);
  expect_rule("http_server.tls.key_pem", "http_server.tls: {enabled: true, cert_pem: x.pem}",
              "http_server.tls: {enabled: false, cert_pem: missing.pem}");
  const std::string tls =
      "http_server: {internal_tls: {enabled: true, cert_pem: x.pem, key_pem: x.pem}";
  expect_rule("http_server.internal_tls.enabled", tls + '}', tls + ", internal_port: 9000}");
}

TEST_F(HttpServerSection, PemIsTextBase64OrAPath) {
  for (const std::string& value : {std::string{kPem}, write("x.pem", kPem),
                                   std::string{"LS0tLS1CRUdJTiBYLS0t\nLS0KQUFBQQo="}}) {
    const Loaded loaded = load_key(value);
    EXPECT_EQ(said(loaded), "");
    EXPECT_EQ(loaded.config.http_server.tls.key_pem, kPem);
  }
}

TEST_F(HttpServerSection, UnreadablePemNamesTheKeyButNeverShowsKeyMaterial) {
  const std::string start = "command line: http_server.tls.key_pem: the file ";
  EXPECT_TRUE(refused(load_key("no.pem"), start + "it names cannot be read: No such file"));
  EXPECT_TRUE(refused(load_key("hunter2"), start + "it names cannot be read"));
  EXPECT_TRUE(refused(load_key(write("x.der", "\x30\x82")), start + "x.der holds no PEM"));
  EXPECT_TRUE(refused(load_key(std::string(64, 'Q')), start + "it names cannot be read"));
}

}  // namespace
}  // namespace gyre::config
