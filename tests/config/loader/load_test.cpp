#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

using Layering = ConfigTest;

TEST_F(Layering, EachSourceWinsOverThoseBeforeIt) {
  Sources sources;
  const auto port = [&] { return load(sources).config.http_server.port; };
  EXPECT_EQ(port(), 8000);
  sources.file = write("c.yaml", "http_server: {port: 1}");
  EXPECT_EQ(port(), 1);
  sources.env_file = write(".env", "GYRE_HTTP_SERVER_PORT=2");
  EXPECT_EQ(port(), 2);
  sources.environment = {"CENTRIFUGO_HTTP_SERVER_PORT=3", "GYRE_HTTP_SERVER_PORT="};
  EXPECT_EQ(port(), 3);
  sources.environment.back() += "4";
  EXPECT_EQ(port(), 4);
  sources.flags = {{"http_server.port", "0"}};
  EXPECT_EQ(port(), 0);
}

TEST_F(Layering, AVariableReplacesAList) {
  const Loaded loaded = load_yaml("client: {allowed_origins: ['*']}",
                                  {"GYRE_CLIENT_ALLOWED_ORIGINS=http://a http://b"});
  EXPECT_EQ(loaded.config.client.allowed_origins, (Strings{"http://a", "http://b"}));
}

TEST_F(Layering, ABadVariableIsNamed) {
  EXPECT_TRUE(refused(load_variables({"CENTRIFUGO_SHUTDOWN_TIMEOUT=30"}),
                      "CENTRIFUGO_SHUTDOWN_TIMEOUT: shutdown.timeout: \"30\" is not a duration"));
  EXPECT_TRUE(refused(load_variables({"GYRE_CHANNEL_NAMESPACES=[{"}),
                      "GYRE_CHANNEL_NAMESPACES: invalid JSON"));
  EXPECT_TRUE(says(load_variables({"GYRE_HTTP_APIKEY=x"}), Severity::unknown,
                   "GYRE_HTTP_APIKEY: unknown variable, ignored; did you mean GYRE_HTTP_API_KEY?"));
}

TEST_F(Layering, NamesInAVariableAddNamespacesAndJsonReplacesThem) {
  Sources sources{.file = write("c.yaml", "channel: {namespaces: [{name: chat}]}"),
                  .environment = {"GYRE_CHANNEL_NAMESPACES_MY_FEED_PRESENCE=true"}};
  EXPECT_TRUE(says(load(sources), Severity::unknown, "GYRE_CHANNEL_NAMESPACES_MY_FEED_PRESENCE"));

  sources.environment.emplace_back("GYRE_CHANNEL_NAMESPACES=chat my-feed");
  sources.environment.insert(sources.environment.begin(), "GYRE_CHANNEL_NAMESPACES_CHAT_NAME=chat");
  EXPECT_EQ(said(load(sources)), "");
  auto namespaces = load(sources).config.channel.namespaces;
  ASSERT_EQ(namespaces.size(), 2U);
  EXPECT_FALSE(namespaces[0].presence);
  EXPECT_TRUE(namespaces[1].presence);

  sources.environment.back() = R"(GYRE_CHANNEL_NAMESPACES=[{"name":"my.feed","join_leave":true}])";
  namespaces = load(sources).config.channel.namespaces;
  ASSERT_EQ(namespaces.size(), 1U);
  EXPECT_TRUE(namespaces[0].presence && namespaces[0].join_leave);
}

TEST_F(Layering, TransformsComeFromAFileOrAsJson) {
  Sources sources{.file = write("c.yaml", R"(
uni_sse:
  connect_code_to_http_response:
    transforms: [{code: 101, to: {status_code: 401, body: "who?"}}, {code: 103, to.status_code: 403}]
)")};
  auto transforms = load(sources).config.uni_sse.connect_code_to_http_response.transforms;
  ASSERT_EQ(transforms.size(), 2U);
  EXPECT_EQ(transforms[0].to.body, "who?");
  EXPECT_EQ(transforms[1].to.status_code, 403);

  sources.environment = {
      "GYRE_UNI_SSE_CONNECT_CODE_TO_HTTP_RESPONSE_TRANSFORMS="
      R"([{"code":3500,"to":{"status_code":418}}])"};
  transforms = load(sources).config.uni_sse.connect_code_to_http_response.transforms;
  ASSERT_EQ(transforms.size(), 1U);
  EXPECT_EQ(transforms[0].code, 3500);
  EXPECT_EQ(transforms[0].to.body, "");
}

TEST_F(Layering, AnInternalPortOfZeroDiffersFromNone) {
  for (const char* same : {"''", "8000", "'8000'"}) {
    EXPECT_FALSE(load_yaml(std::string{"http_server.internal_port: "} + same)
                     .config.http_server.has_internal_listener());
  }
  const HttpServer server = load_yaml("http_server.internal_port: 0").config.http_server;
  EXPECT_EQ(server.internal_port, 0);
  EXPECT_TRUE(server.has_internal_listener());
}

TEST_F(Layering, AnEnvFileHasCommentsQuotesAndReferences) {
  const Loaded loaded = load({.env_file = write(".env",
                                                "\xEF\xBB\xBF# Settings\r\n"
                                                "OTHER=$UNSET\r\n"
                                                "export GYRE_NODE_NAME = ${HOST}-1 # a comment\r\n"
                                                "GYRE_HTTP_API_KEY='a $b # c'\r\n"
                                                "GYRE_PID_FILE=\"a\\n\\\"b\nc\""),
                              .environment = {"HOST=web"}});
  EXPECT_EQ(said(loaded), "");
  EXPECT_EQ(loaded.config.node.name, "web-1");
  EXPECT_EQ(loaded.config.http_api.key, "a $b # c");
  EXPECT_EQ(loaded.config.pid_file, "a\n\"b\nc");
}

TEST_F(Layering, AnEnvFilesErrorsHaveALine) {
  for (const char* text :
       {"\njust words", "\nA='open", "\nGYRE_HTTP_API_KEY=pa$SWORD", "\nGYRE_NODE_THREADS=many"}) {
    EXPECT_TRUE(refused(load({.env_file = write(".env", text)}), ".env:2: "));
  }
}

TEST(Flags, AreTakenInEitherFormAndTheRestIsLeft) {
  Strings arguments{"--health.enabled",
                    "checkconfig",
                    "--node.name=a=b",
                    "--config=a.json",
                    "--client.max_messages_in_frame",
                    "-1",
                    "--pid_file",
                    "p"};
  Report report;
  Strings taken;
  for (const Flag& flag : take_flags(arguments, report))
    taken.push_back(flag.key + ' ' + flag.value);
  EXPECT_EQ(taken, (Strings{"health.enabled true", "node.name a=b",
                            "client.max_messages_in_frame -1", "pid_file p"}));
  EXPECT_EQ(arguments, (Strings{"checkconfig", "--config=a.json"}));
  EXPECT_FALSE(report.has_errors());
}

TEST_F(Layering, TheStrongestSourceDecidesWhetherAMissingFeatureIsOn) {
  Sources sources{.file = write("c.yaml", "swagger: {enabled: true, handler_prefix: /x}"),
                  .environment = {"CENTRIFUGO_SWAGGER_ENABLED=false"}};
  EXPECT_EQ(said(load(sources)), "");
  sources.flags = {{"swagger.enabled", "true"}};
  EXPECT_TRUE(refused(load(sources), "command line: swagger.enabled"));
  EXPECT_TRUE(refused(load_variables({"GYRE_MAP_BROKER_TYPE=postgres"}), "GYRE_MAP_BROKER_TYPE"));
}

TEST_F(Layering, TuningWithoutEffectGetsOneNote) {
  EXPECT_TRUE(says(load_yaml("websocket: {read_buffer_size: 512, write_buffer_size: 0}"),
                   Severity::note, "c.yaml:1: websocket.read_buffer_size: has no effect"));
}

}  // namespace
}  // namespace gyre::config
