#include "server/http_client/request.hpp"

#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace gyre::testing {
namespace {

TEST(HttpRequests, CallersAuthorizationAndUserAgentReplaceTheDefaults) {
  const auto prepared =
      prepare_request({.url = "http://a:b@id.test",
                       .headers = {{"authorization", "Bearer c"}, {"user-agent", "d"}}});

  EXPECT_EQ(prepared->bytes,
            "GET / HTTP/1.1\r\nHost: id.test\r\nauthorization: Bearer c\r\nuser-agent: d\r\n\r\n");
}

TEST(HttpRequests, RedirectKeepsTheTlsSettingsOnlyForTheirHost) {
  HttpClient::Request request{.url = "https://id.test/", .tls = *make_client_tls_context({})};

  EXPECT_FALSE(redirect_request(request, "https://id.test:8443/"));
  EXPECT_NE(request.tls, nullptr);
  EXPECT_FALSE(redirect_request(request, "https://other.test/"));
  EXPECT_EQ(request.tls, nullptr);
}

TEST(HttpRequests, RedirectKeepsHeadersOnTheWayToHttpsButNotToAnotherHost) {
  const auto headers_at = [](const char* location) {
    HttpClient::Request request{.url = "http://id.test/",
                                .headers = {{"Content-Type", "a/b"}, {"Cookie", "c"}}};
    EXPECT_FALSE(redirect_request(request, location));
    return request.headers;
  };

  EXPECT_EQ(headers_at("https://id.test/").size(), 2U);
  EXPECT_EQ(headers_at("https://other.test/"), (HttpClient::Headers{{"Content-Type", "a/b"}}));
}

TEST(HttpRequests, BodyIsFramedByItsLength) {
  const auto prepared = prepare_request({.method = "POST", .url = "https://[::1]?q", .body = "{}"});

  ASSERT_TRUE(prepared);
  EXPECT_EQ(prepared->origin.host, "::1");
  EXPECT_EQ(prepared->origin.port, 443);
  EXPECT_EQ(prepared->bytes,
            "POST /?q HTTP/1.1\r\nHost: [::1]\r\nUser-Agent: gyre\r\nContent-Length: 2\r\n\r\n{}");
}

TEST(HttpRequests, NoTextCanChangeTheFraming) {
  const std::string url = "http://id.test/";
  for (const HttpClient::Request& request : std::vector<HttpClient::Request>{
           {.method = "GET /", .url = url},
           {.url = url + "\r\nA: b"},
           {.url = url, .headers = {{"A", "b\r\nC: d"}}},
           {.url = url, .headers = {{"A: b\r\nC", "d"}}},
       }) {
    EXPECT_FALSE(prepare_request(request));
  }
  EXPECT_EQ(prepare_request({.url = url, .headers = {{"CONTENT-length", "9"}}})->bytes,
            prepare_request({.url = url})->bytes);
}

TEST(HttpUrls, NeedASchemeAHostAndAUsablePort) {
  EXPECT_TRUE(is_http_url("HTTPS://id.test:65535"));
  for (const char* url :
       {"", "id.test", "file:///keys", "http:///keys", "http://id.test:0", "http://id.test:65536",
        "http://id.test:80a/", "http://id.test:http", "http://[::1]a", "http://id.test%00.other"}) {
    EXPECT_FALSE(is_http_url(url)) << url;
  }
}

TEST(HttpUrls, AreShownWithoutSecrets) {
  EXPECT_EQ(redact_url("https://a:secret@id.test:8/keys?secret#secret"), "https://id.test:8/keys");
  EXPECT_EQ(redact_url("https://a:se/cret@id.test/keys"), "(malformed URL)");
}

}  // namespace
}  // namespace gyre::testing
