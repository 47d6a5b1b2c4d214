#include "server/http/client.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <gtest/gtest.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "server/http/client_request.hpp"
#include "tests/support/mentions.hpp"
#include "tests/support/signing_key.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

/// A TCP port on loopback that is ours, and refuses connections until listen().
class Port {
 public:
  Port() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(fd_, reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(fd_, reinterpret_cast<sockaddr*>(&address), &size);
    number_ = std::to_string(ntohs(address.sin_port));
  }
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port() { close(fd_); }

  int fd() const { return fd_; }
  std::string authority(const std::string& host = "127.0.0.1") const {
    return host + ':' + number_;
  }
  std::string url() const { return "http://" + authority(); }

 private:
  int fd_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string number_;
};

struct Identity {
  explicit Identity(const char* names) : certificate{key.certificate_pem(names)} {}

  SigningKey key = SigningKey::ecdsa("P-256");
  std::string certificate;
};

struct Reply {
  std::string bytes;
  std::size_t piece_size = 4096;
  bool hang_up = true;  // Otherwise it waits for the client to.
};

/// Gives each connection the next of its replies, over TLS if it has an identity.
class Peer : public Port {
 public:
  explicit Peer(std::vector<Reply> replies, const Identity* identity = nullptr) {
    std::signal(SIGPIPE, SIG_IGN);
    if (identity != nullptr) use(*identity);
    listen(fd(), 8);
    thread_ = std::thread{[this, replies = std::move(replies)] {
      for (const Reply& reply : replies) serve(reply);
    }};
  }
  ~Peer() { requests(); }

  /// Stops, and returns the head of each request.
  const std::vector<std::string>& requests() {
    shutdown(fd(), SHUT_RDWR);
    if (thread_.joinable()) thread_.join();
    return requests_;
  }

 private:
  void use(const Identity& identity) {
    const std::string pem = identity.certificate + identity.key.private_pem();
    BIO* input = BIO_new_mem_buf(pem.c_str(), -1);
    X509* certificate = PEM_read_bio_X509(input, nullptr, nullptr, nullptr);
    EVP_PKEY* key = PEM_read_bio_PrivateKey(input, nullptr, nullptr, nullptr);
    tls_.reset(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
    EXPECT_EQ(SSL_CTX_use_cert_and_key(tls_.get(), certificate, key, nullptr, 1), 1);
    EVP_PKEY_free(key);
    X509_free(certificate);
    BIO_free(input);
  }

  void serve(const Reply& reply) {
    const int connection = accept(fd(), nullptr, nullptr);
    if (connection < 0) return;
    const int on = 1;
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    BIO* stream = BIO_new_socket(connection, BIO_CLOSE);
    if (tls_) stream = BIO_push(BIO_new_ssl(tls_.get(), 0), stream);

    std::string& head = requests_.emplace_back();
    char byte = 0;
    while (!head.ends_with("\r\n\r\n") && BIO_read(stream, &byte, 1) == 1) head += byte;
    for (std::string_view rest = reply.bytes; !rest.empty() && !head.empty();) {
      const std::string_view piece = rest.substr(0, reply.piece_size);
      if (BIO_write(stream, piece.data(), static_cast<int>(piece.size())) <= 0) break;
      rest.remove_prefix(piece.size());
      std::this_thread::yield();
    }
    if (!reply.hang_up) BIO_read(stream, &byte, 1);
    BIO_free_all(stream);
  }

  std::shared_ptr<SSL_CTX> tls_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

Reply ok(const std::string& body) {
  return {"HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body};
}

Reply redirect(const std::string& location) {
  return {"HTTP/1.1 302 Found\r\nContent-Length: 0\r\nLocation: " + location + "\r\n\r\n"};
}

std::string describe(const HttpClient::Result& result) {
  return result ? std::to_string(result->status) + ' ' + result->body : result.error().message;
}

/// The status and body of the reply, or the error.
std::string fetch(HttpClient::Request request, Duration timeout = 60s) {
  request.timeout = timeout;
  std::string outcome = "it never completed";
  make_blocking_http_client()->send(
      std::move(request), [&](const HttpClient::Result& result) { outcome = describe(result); });
  return outcome;
}

std::string fetch_from(Reply reply, std::size_t max_body_size = 1024) {
  const Peer peer{{std::move(reply)}};
  return fetch({.url = peer.url(), .max_body_size = max_body_size});
}

const std::string kChunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

TEST(HttpClient, SendsTheTargetItsHeadersAndTheUrlsCredentials) {
  Peer peer{{ok("hello")}};

  EXPECT_EQ(fetch({.url = "http://a:b%40c@" + peer.authority("localhost") + "/x%20y?q=1#part",
                   .headers = {{"Accept", "*/*"}}}),
            "200 hello");
  EXPECT_EQ(peer.requests().at(0),
            "GET /x%20y?q=1 HTTP/1.1\r\nHost: " + peer.authority("localhost") +
                "\r\nConnection: close\r\n"
                "Authorization: Basic YTpiQGM=\r\nAccept: */*\r\n\r\n");
}

TEST(HttpClient, ReadsEveryFramingHoweverItIsSplit) {
  for (const std::size_t piece_size : {1U, 7U, 4096U}) {
    for (const std::string& bytes :
         {ok("hello").bytes, kChunked + "2\r\nhe\r\n3;a=b\r\nllo\r\n0\r\n\r\n",
          "HTTP/1.1 103 Early Hints\r\n\r\n" + ok("hello").bytes}) {
      EXPECT_EQ(fetch_from({bytes, piece_size, false}), "200 hello") << bytes;
    }
    EXPECT_EQ(fetch_from({"HTTP/1.0 404 Not Found\r\n\r\nhello", piece_size}), "404 hello");
    EXPECT_EQ(fetch_from({"HTTP/1.1 204 No Content\r\n\r\n", piece_size, false}), "204 ");
  }
}

TEST(HttpClient, ReplyThatIsCutShortOrNotHttpIsAnError) {
  for (const std::string& whole : {ok("hello").bytes, kChunked + "5\r\nhello\r\n0\r\n\r\n"}) {
    for (std::size_t size = 0; size < whole.size(); ++size) {
      EXPECT_EQ(fetch_from({whole.substr(0, size)}),
                "the connection was closed while reading the reply");
    }
  }
  EXPECT_TRUE(mentions(fetch_from({"SSH-2.0-OpenSSH\r\n\r\n"}), "while reading the reply"));
}

TEST(HttpClient, BodyAndHeadAreBounded) {
  for (const std::string& bytes : {ok("hello").bytes, kChunked + "2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n",
                                   std::string{"HTTP/1.0 200 OK\r\n\r\nhello"}}) {
    EXPECT_EQ(fetch_from({bytes}, 5), "200 hello");
    EXPECT_TRUE(mentions(fetch_from({bytes}, 4), "larger than 4 bytes"));
  }
  EXPECT_TRUE(
      mentions(fetch_from({.bytes = "HTTP/1.1 200 OK\r\nContent-Length: 99999999999999\r\n\r\n",
                           .hang_up = false}),
               "larger than 1024 bytes"));

  const std::string endless(200'000, 'a');
  for (const std::string& bytes : {std::string{"HTTP/1.1 200 OK\r\nA: "}, kChunked + "1;"}) {
    EXPECT_TRUE(mentions(fetch_from({.bytes = bytes + endless, .hang_up = false}), "header limit"));
  }
}

TEST(HttpClient, ErrorSaysHowFarTheCallGotAndHoldsNoSecret) {
  const Port closed;
  EXPECT_EQ(fetch({.url = "http://a:secret@" + closed.authority() + "/?key=secret"}),
            "Connection refused while connecting");

  const Peer silent{{{.bytes = "HTTP/1.1 200 OK\r\n\r\nhe", .hang_up = false}}};
  EXPECT_TRUE(mentions(fetch({.url = silent.url()}, 50ms), "timed out after 50 ms while "));
}

TEST(HttpClient, SilentPeerDoesNotHoldUpAnotherCall) {
  const Port silent;
  listen(silent.fd(), 1);
  const Peer prompt{{ok("hello")}};
  std::vector<std::string> outcomes;
  boost::asio::io_context context;
  const auto client = make_http_client(context);

  for (const std::string& url : {silent.url(), prompt.url()}) {
    client->send({.url = url, .timeout = 60s},
                 [&](const HttpClient::Result& result) { outcomes.push_back(describe(result)); });
  }
  while (outcomes.empty()) context.run_one();
  EXPECT_EQ(outcomes, std::vector<std::string>{"200 hello"});
}

TEST(HttpClient, RedirectTakesSecretsAlongOnlyWithinTheOrigin) {
  Peer other{{ok("hello")}};
  Peer first{{redirect("../b?q"), redirect(other.url() + "/c")}};

  EXPECT_EQ(fetch({.url = "http://a:b@" + first.authority() + "/x/a", .headers = {{"Key", "k"}}}),
            "200 hello");
  EXPECT_TRUE(mentions(first.requests().at(1), "GET /b?q HTTP/1.1"));
  EXPECT_TRUE(mentions(first.requests().at(1), "Authorization: Basic YTpi\r\nKey: k\r\n"));
  EXPECT_EQ(other.requests().at(0),
            "GET /c HTTP/1.1\r\nHost: " + other.authority() + "\r\nConnection: close\r\n\r\n");
}

TEST(HttpClient, OnlyAGetFollowsRedirectsAndOnlyFive) {
  const auto after = [](std::size_t redirects, const char* method) {
    std::vector<Reply> replies(redirects, redirect("/"));
    replies.push_back(ok("hello"));
    const Peer peer{replies};
    return fetch({.method = method, .url = peer.url()});
  };

  EXPECT_EQ(after(5, "GET"), "200 hello");
  EXPECT_TRUE(mentions(after(6, "GET"), "too many redirects"));
  EXPECT_EQ(after(1, "POST"), "302 ");
}

TEST(HttpClient, HttpsNeedsATrustedCertificateForTheHostAndIsNeverLeft) {
  // The roots are read once, by the process's first HTTPS call.
  static const Identity by_name{"DNS:localhost"};
  static const Identity by_address{"IP:127.0.0.1"};
  const Identity stranger{"IP:127.0.0.1,DNS:localhost"};
  const std::string roots = ::testing::TempDir() + "gyre-roots-" + std::to_string(getpid());
  std::ofstream{roots} << by_name.certificate << by_address.certificate;
  setenv("SSL_CERT_FILE", roots.c_str(), 1);
  const auto call = [](const Identity& identity, const char* host, Reply reply = ok("hello")) {
    const Peer peer{{std::move(reply)}, &identity};
    return fetch({.url = "https://" + peer.authority(host)});
  };

  EXPECT_EQ(call(by_name, "localhost"), "200 hello");
  EXPECT_EQ(call(by_address, "127.0.0.1"), "200 hello");
  EXPECT_TRUE(mentions(call(by_name, "127.0.0.1"), "certificate refused (IP address mismatch)"));
  EXPECT_TRUE(mentions(call(by_address, "localhost"), "certificate refused (hostname mismatch)"));
  EXPECT_TRUE(mentions(call(stranger, "localhost"), "certificate refused (self-signed"));

  const Port plain;
  EXPECT_TRUE(
      mentions(call(by_name, "localhost", redirect(plain.url())), "refused to leave HTTPS"));
  unlink(roots.c_str());
}

TEST(HttpRequests, BodyIsFramedByItsLength) {
  const auto prepared = prepare_request({.method = "POST", .url = "https://[::1]?q", .body = "{}"});

  ASSERT_TRUE(prepared);
  EXPECT_EQ(prepared->host, "::1");
  EXPECT_EQ(prepared->port, 443);
  EXPECT_EQ(prepared->bytes,
            "POST /?q HTTP/1.1\r\nHost: [::1]\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}");
}

TEST(HttpRequests, NoTextCanChangeTheFraming) {
  const std::string url = "http://id.test/";
  for (const HttpClient::Request& request : std::vector<HttpClient::Request>{
           {.method = "GET /", .url = url},
           {.url = url + "\r\nA: b"},
           {.url = url, .headers = {{"A", "b\r\nC: d"}}},
           {.url = url, .headers = {{"A: b\r\nC", "d"}}},
           {.url = url, .headers = {{"CONTENT-length", "0"}}},
       }) {
    EXPECT_FALSE(prepare_request(request));
  }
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
