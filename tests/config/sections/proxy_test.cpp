#include "config/schema/options.hpp"
#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

class Proxies : public ConfigTest {
 protected:
  static Loaded load_connect(const std::string& settings, Strings environment = {}) {
    return load_yaml(
        "client.proxy.connect: {enabled: true, endpoint: 'https://a', " + settings + '}',
        std::move(environment));
  }

  /// The proxy's option `key` is refused with the value `bad`, at the key below it that `inner`
  /// names, and is accepted with `good`.
  static void expect_value(const std::string& key, const std::string& bad, const std::string& good,
                           const std::string& inner = "") {
    EXPECT_TRUE(refused(load_connect(key + ": " + bad),
                        "c.yaml:1: client.proxy.connect." + key + inner + ": "))
        << bad;
    EXPECT_EQ(said(load_connect(key + ": " + good)), "") << good;
  }

  static StringMap headers_of(const Loaded& loaded) {
    EXPECT_EQ(said(loaded), "");
    return loaded.config.client.proxy.connect.http.static_headers;
  }
};

TEST_F(Proxies, NamedListsGrowAndChangeByVariable) {
  const Loaded loaded =
      load_yaml("proxies: [{name: aa, endpoint: 'http://a'}]\nrpc.namespaces: [{name: old}]",
                {"GYRE_PROXIES=my-pay", "GYRE_PROXIES_AA_TIMEOUT=3s",
                 "CENTRIFUGO_PROXIES_MY_PAY_ENDPOINT=https://b",
                 R"(GYRE_RPC_NAMESPACES=[{"name": "pay", "proxy_enabled": true}])",
                 "GYRE_RPC_NAMESPACES_PAY_PROXY_NAME=my-pay"});
  ASSERT_EQ(said(loaded), "");
  ASSERT_EQ(loaded.config.proxies.size(), 2U);
  EXPECT_EQ(loaded.config.proxies[0].timeout, 3s);
  EXPECT_EQ(loaded.config.proxies[1].endpoint, "https://b");
  ASSERT_EQ(loaded.config.rpc.namespaces.size(), 1U);
  EXPECT_EQ(loaded.config.rpc.namespaces[0].proxy_name, "my-pay");
}

TEST_F(Proxies, NamesAreValidUniqueAndKnown) {
  for (const auto& [text, key] :
       {std::pair{"proxies: [{name: a, endpoint: x}]", "proxies[a].name"},
        {"proxies: [{name: default, endpoint: x}]", "proxies[default].name"},
        {"proxies: [{name: aa, endpoint: x}, {name: aa, endpoint: x}]", "proxies[aa].name"},
        {"rpc.namespaces: [{name: aa}, {name: aa}]", "rpc.namespaces[aa].name"},
        {"rpc.namespaces: [{name: aa, proxy_name: bb}]", "rpc.namespaces[aa].proxy_name"},
        {"channel.without_namespace.publish_proxy_name: bb",
         "channel.without_namespace.publish_proxy_name"}}) {
    EXPECT_TRUE(refused(load_yaml(text), std::string{"c.yaml:1: "} + key));
  }
}

TEST_F(Proxies, AnEndpointIsNeededWhereItIsUsedOrListed) {
  for (const auto& [text, key] :
       {std::pair{"proxies: [{name: aa}]", "proxies[aa]"},
        {"client.proxy.refresh.enabled: true", "client.proxy.refresh"},
        {"channel.namespaces: [{name: aa, sub_refresh_proxy_enabled: true}]",
         "channel.proxy.sub_refresh"},
        {"rpc.without_namespace.proxy_enabled: true", "rpc.proxy"}}) {
    const Loaded loaded = load_yaml(text);
    ASSERT_EQ(loaded.report.problems().size(), 1U) << said(loaded);
    EXPECT_EQ(loaded.report.problems()[0].key, std::string{key} + ".endpoint");
  }
}

TEST_F(Proxies, GrpcIsRefusedOnlyInUseAndWithoutItsPassword) {
  const std::string text =
      "proxies: [{name: aa, endpoint: 'grpc://u:sesame@a', grpc_metadata: [a], "
      "grpc: {tls: {enabled: true}}}]\nchannel.without_namespace.publish_proxy_name: aa\n";
  EXPECT_EQ(said(load_yaml(text)), "");
  const Loaded used = load_yaml(text + "channel.without_namespace.publish_proxy_enabled: true");
  EXPECT_TRUE(refused(used, "c.yaml:1: proxies[aa].endpoint: asks for a gRPC proxy"));
  EXPECT_FALSE(mentions(used, "sesame"));
}

TEST_F(Proxies, AStringMapHasTwoFormsAndOnlyTheListKeepsCase) {
  EXPECT_EQ(headers_of(load_connect("http.static_headers: {X-A: B}")), (StringMap{{"x-a", "B"}}));
  EXPECT_EQ(headers_of(load_connect("http.static_headers: [{key: X-A, value: 1}]")),
            (StringMap{{"X-A", "1"}}));
  EXPECT_EQ(
      headers_of(load_connect("http.static_headers: {a: b}",
                              {R"(GYRE_CLIENT_PROXY_CONNECT_HTTP_STATIC_HEADERS={"c": "d"})"})),
      (StringMap{{"c", "d"}}));
  for (const std::string bad : {"a", "[a]", "{a: [b]}", "[{value: b}]", "[{key: a}, {key: a}]"}) {
    expect_value("http.static_headers", bad, "{}");
  }
}

TEST_F(Proxies, HeadersAreLegalAndCanBeSet) {
  expect_value("http_headers", "['A B']", "[A-B]");
  EXPECT_TRUE(says(load_connect("emulated_headers: [hOst]"), Severity::warning,
                   "c.yaml:1: client.proxy.connect.emulated_headers: hOst belongs to the call"));
  EXPECT_EQ(said(load_connect("emulated_headers: [Hosts]")), "");
  expect_value("http.static_headers", R"({a: "b\n"})", R"({a: "b\tc"})");
}

TEST_F(Proxies, ATransformHasAStatusAndOneAnswer) {
  const auto expect = [](const std::string& key, const std::string& bad, const std::string& good) {
    expect_value("http.status_to_code_transforms", "[{" + bad + "}]", "[{" + good + "}]",
                 "[0]" + key);
  };
  const std::string error = "status_code: 403, to_error.code: 403";
  expect(".status_code", "to_error.code: 403", error);
  expect("", "status_code: 403", error);
  expect("", error + ", to_disconnect.code: 4000", error + ", to_disconnect.code: 0");
  expect(".to_disconnect.code", "status_code: 401, to_disconnect.code: 2999",
         "status_code: 401, to_disconnect.code: 3000");
  const std::string longest = error + ", to_error.message: " + std::string(123, 'a');
  expect(".to_error.message", longest + 'a', longest);
  expect(".to_error.message", error + ", to_error.message: é", error);
}

TEST_F(Proxies, ThereIsAlwaysRoomForOneCall) {
  expect_value("max_concurrent_calls", "-1", "1");
  expect_value("max_concurrent_calls", "1000001", "1000000");
  const Loaded zero = load_connect("", {"GYRE_CLIENT_PROXY_CONNECT_MAX_CONCURRENT_CALLS=0"});
  EXPECT_EQ(zero.config.client.proxy.connect.max_concurrent_calls, 256);
}

TEST_F(Proxies, PemIsReadForThoseInUse) {
  const std::string pem = "-----BEGIN X-----\n";
  const std::string tls = "http.tls: {enabled: true, server_ca_pem: ca.pem}";
  EXPECT_EQ(said(load_yaml("rpc.proxy." + tls)), "");
  EXPECT_TRUE(refused(load_connect(tls), "c.yaml:1: client.proxy.connect.http.tls.server_ca_pem"));
  write("ca.pem", pem);
  EXPECT_EQ(load_connect(tls).config.client.proxy.connect.http.tls.server_ca_pem, pem);
  expect_value("http.tls", "{enabled: true, cert_pem: ca.pem}",
               "{enabled: true, server_ca_pem: ca.pem}", ".key_pem");
}

}  // namespace
}  // namespace gyre::config
