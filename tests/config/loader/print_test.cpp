#include "config/loader/print.hpp"

#include <set>

#include "config/sources/document.hpp"
#include "config/table.hpp"
#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

bool everything(const std::string&) { return true; }

std::string as_json(const Config& config) { return write_json(to_document(config, everything)); }

class Printing : public ConfigTest {
 protected:
  static Config awkward() {
    const Loaded loaded = load_yaml(R"(
http_server: {internal_port: 0}
http_api: {key: "it's \"$HOME\" \\n # é\n`two` lines"}
engine: {type: redis, redis.address: ["redis://:p%40@a:1/2?io_timeout=1s", "[::1]:2"]}
broker.nats.raw_mode.channel_replacements: {":": "."}
node: {name: "007"}
pid_file: "\u201ca\u201d"
client: {allowed_origins: ["http://*.a", "http://{b,c}"], write_delay: 1500us}
uni_sse.connect_code_to_http_response.enabled: true
uni_sse.connect_code_to_http_response.transforms: [{code: 101, to: {status_code: 401, body: "a b"}}]
channel.namespaces: [{name: my-feed, publication_data_format: json, channel_regex: '^\d+$'}]
proxies: [{name: pay, endpoint: "http://a", http.static_headers: [{key: X-A, value: "b c"}]}]
rpc.namespaces: [{name: pay, proxy_enabled: true, proxy_name: pay}]
rpc.proxy.http.status_to_code_transforms: [{status_code: 403, to_error.code: 403}]
client.rate_limit.user_command.enabled: true
client.rate_limit.user_command.rpc.method_overrides:
  - {method: get, enabled: true, buckets: [{rate: 1, interval: 1s}]}
)");
    EXPECT_EQ(said(loaded), "");
    return loaded.config;
  }
};

TEST_F(Printing, EveryFormatLoadsBackTheSame) {
  for (const Config& config : {Config{}, awkward()}) {
    const Value document = to_document(config, everything);
    for (const Loaded& loaded :
         {load_file("c.json", write_json(document)), load_file("c.yaml", write_yaml(document)),
          load_file("c.toml", write_toml(document)),
          load({.env_file = write(".env", to_env_file(config, everything))})}) {
      EXPECT_EQ(said(loaded), "");
      EXPECT_EQ(as_json(loaded.config), as_json(config));
    }
  }
}

TEST_F(Printing, ValueThatNoVariableCanHoldIsNamedAndNotMisprinted) {
  Config config;
  config.client.allowed_origins = {"a b"};
  config.node.name = "a\rb";
  config.channel.private_prefix = "";
  const std::string text = to_env_file(config, everything);
  for (const std::string name : {"CLIENT_ALLOWED_ORIGINS", "NODE_NAME", "CHANNEL_PRIVATE_PREFIX"}) {
    EXPECT_NE(text.find("\n# GYRE_" + name + " cannot hold its value"), text.npos) << name;
    EXPECT_EQ(text.find("GYRE_" + name + '='), text.npos) << name;
  }
}

TEST(OptionTable, NoTwoOptionsShareAVariable) {
  std::set<std::string> variables;
  for (const Option& option : default_options()) {
    EXPECT_TRUE(variables.insert(variable_of(option.key)).second) << option.key;
  }
}

}  // namespace
}  // namespace gyre::config
