#include "server/http_client/client.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <gtest/gtest.h>
#include <openssl/ssl.h>

#include "server/runtime/memory_shares.hpp"
#include "tests/support/mentions.hpp"
#include "tests/support/signing_key.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

/// A TCP port on loopback that is bound, and refuses connections until listen().
class Port {
 public:
  Port() {
    socket_.bind({boost::asio::ip::address_v4::loopback(), 0});
    number_ = std::to_string(socket_.local_endpoint().port());
  }

  int fd() const { return socket_.native_handle(); }
  std::string authority(const std::string& host = "127.0.0.1") const {
    return host + ':' + number_;
  }
  std::string url() const { return "http://" + authority(); }

 private:
  boost::asio::io_context context_;
  mutable boost::asio::ip::tcp::socket socket_{context_, boost::asio::ip::tcp::v4()};
  std::string number_;
};

struct Identity {
  explicit Identity(const char* names) : certificate{key.certificate_pem(names)} {}

  config::Tls settings() const { return {.cert_pem = certificate, .key_pem = key.private_pem()}; }

  SigningKey key = SigningKey::ecdsa("P-256");
  std::string certificate;
};

struct Reply {
  std::string bytes;
  std::size_t piece_size = 4096;
  bool hang_up = true;  // Otherwise the server waits for the client to close.
  int times = 1;        // How many requests on the connection get this reply.
};

/// A server that gives each connection the next of its replies. With an `identity` it uses TLS, and
/// with a `caller` it also requires that client certificate.
class Peer : public Port {
 public:
  explicit Peer(std::vector<Reply> replies, const Identity* identity = nullptr,
                const Identity* caller = nullptr) {
    std::signal(SIGPIPE, SIG_IGN);
    if (identity != nullptr) {
      config::Tls settings = identity->settings();
      if (caller != nullptr) settings.client_ca_pem = caller->certificate;
      tls_ = *make_server_tls_context(settings);
    }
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
  void serve(const Reply& reply) {
    const int connection = accept(fd(), nullptr, nullptr);
    if (connection < 0) return;
    const int on = 1;
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    BIO* stream = BIO_new_socket(connection, BIO_CLOSE);
    if (tls_) stream = BIO_push(BIO_new_ssl(tls_.get(), 0), stream);

    for (int count = 0; count < reply.times; ++count) respond(stream, reply);
    char byte = 0;
    if (!reply.hang_up) BIO_read(stream, &byte, 1);
    BIO_free_all(stream);
  }

  void respond(BIO* stream, const Reply& reply) {
    std::string& head = requests_.emplace_back();
    char byte = 0;
    while (!head.ends_with("\r\n\r\n") && BIO_read(stream, &byte, 1) == 1) head += byte;
    for (std::string_view rest = reply.bytes; !rest.empty() && !head.empty();) {
      const std::string_view piece = rest.substr(0, reply.piece_size);
      if (BIO_write(stream, piece.data(), static_cast<int>(piece.size())) <= 0) break;
      rest.remove_prefix(piece.size());
      std::this_thread::yield();
    }
  }

  TlsContext tls_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

Reply ok(const std::string& body) {
  return {"HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body};
}

Reply redirect(const std::string& location) {
  return {"HTTP/1.1 302 Found\r\nConnection: close\r\nContent-Length: 0\r\nLocation: " + location +
          "\r\n\r\n"};
}

std::string describe(const HttpClient::Result& result) {
  return result ? std::to_string(result->status) + ' ' + result->body : result.error().message;
}

/// The status and body of the reply, or the error.
std::string fetch(HttpClient::Request request, Duration timeout = 60s) {
  request.timeout = timeout;
  std::string text = "it never completed";
  make_blocking_http_client()->send(
      std::move(request), [&](const HttpClient::Result& result) { text = describe(result); });
  return text;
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
                "\r\nUser-Agent: gyre\r\nAuthorization: Basic YTpiQGM=\r\nAccept: */*\r\n\r\n");
}

TEST(HttpClient, ReadsEveryFramingHoweverItIsSplit) {
  for (const std::size_t piece_size : {1U, 7U, 4096U}) {
    for (const std::string& bytes :
         {ok("hello").bytes, kChunked + "2\r\nhe\r\n3;a=b\r\nllo\r\n0\r\n\r\n",
          "HTTP/1.1 103 Early Hints\r\n\r\n" + ok("hello").bytes,
          std::string{"HTTP/1.1 100\n\nHTTP/1.1 200\nA b: c\n d\nContent-Length : 5\n\nhello"}}) {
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

  const std::string endless(1'100'000, 'a');
  for (const std::string& bytes : {std::string{"HTTP/1.1 200 OK\r\nA: "}, kChunked + "1;"}) {
    EXPECT_TRUE(mentions(fetch_from({.bytes = bytes + endless, .hang_up = false}), "header limit"));
  }
}

TEST(HttpClient, LargeBodyWaitsWhileOthersFillTheirShareOfMemory) {
  const std::string large(200'000, 'a');
  const std::vector<Reply> replies{ok(large), {"HTTP/1.0 200 OK\r\n\r\n" + large}};
  {
    const HeldBytes<HttpClient::Response> others{memory_shares::kLargeBacklog.bytes()};
    EXPECT_EQ(fetch_from(ok("small")), "200 small");
    for (const Reply& reply : replies) {
      const Peer peer{{reply}};
      EXPECT_TRUE(mentions(fetch({.url = peer.url()}, 100ms), "timed out after 100 ms"));
    }
  }
  for (const Reply& reply : replies) EXPECT_EQ(fetch_from(reply, large.size()), "200 " + large);
  EXPECT_EQ(HeldBytes<HttpClient::Response>::total(), 0);
}

TEST(HttpClient, ErrorSaysHowFarTheCallGotAndHoldsNoSecret) {
  const Port closed;
  EXPECT_EQ(fetch({.url = "http://a:secret@" + closed.authority() + "/?key=secret"}),
            "Connection refused while connecting");

  const Peer silent{{{.bytes = "HTTP/1.1 200 OK\r\n\r\nhe", .hang_up = false}}};
  EXPECT_TRUE(mentions(fetch({.url = silent.url()}, 50ms), "timed out after 50 ms while "));
}

TEST(HttpClient, RedirectTakesSecretsAlongOnlyWithinTheOrigin) {
  Peer other{{ok("hello")}};
  Peer first{{redirect("../b?q"), redirect(other.url() + "/c")}};

  EXPECT_EQ(fetch({.url = "http://a:b@" + first.authority() + "/x/a", .headers = {{"Key", "k"}}}),
            "200 hello");
  EXPECT_TRUE(mentions(first.requests().at(1), "GET /b?q HTTP/1.1"));
  EXPECT_TRUE(mentions(first.requests().at(1), "Authorization: Basic YTpi\r\nKey: k\r\n"));
  EXPECT_EQ(other.requests().at(0),
            "GET /c HTTP/1.1\r\nHost: " + other.authority() + "\r\nUser-Agent: gyre\r\n\r\n");
}

TEST(HttpClient, FollowsFiveRedirects) {
  const auto after = [](std::size_t redirects) {
    std::vector<Reply> replies(redirects, redirect("/"));
    replies.push_back(ok("hello"));
    const Peer peer{replies};
    return fetch({.url = peer.url()});
  };

  EXPECT_EQ(after(5), "200 hello");
  EXPECT_TRUE(mentions(after(6), "too many redirects"));
}

TEST(HttpClient, BodyOfAnErrorCanBeSkippedWhateverItIs) {
  for (const char* rest : {"Content-Length: 2\r\n\r\nno", "Content-Length: 100000000\r\n\r\nno",
                           "Transfer-Encoding: chunked\r\n\r\nno\r\n", "\r\n"}) {
    const Peer peer{{{.bytes = std::string{"HTTP/1.1 403 No\r\n"} + rest, .hang_up = false}}};
    EXPECT_EQ(fetch({.url = peer.url(), .skip_error_body = true}), "403 ") << rest;
  }
}

TEST(HttpClient, TlsContextSetsTheTrustedRootsAndTheClientCertificate) {
  const Identity server{"DNS:backend.test,IP:127.0.0.9"};
  const Identity caller{"DNS:gyre.test"};
  const auto call = [&](const config::Tls& settings, const Identity* admitted = nullptr) {
    const Peer peer{{ok("hello")}, &server, admitted};
    return fetch({.url = "https://" + peer.authority(), .tls = *make_client_tls_context(settings)});
  };
  const auto trusting = [](const Identity& root, const char* name) {
    return config::Tls{.server_ca_pem = root.certificate, .server_name = name};
  };

  EXPECT_EQ(call(trusting(server, "backend.test")), "200 hello");
  EXPECT_EQ(call(trusting(server, "backend.test.")), "200 hello");
  EXPECT_FALSE(make_client_tls_context(trusting(server, ".test")));
  EXPECT_EQ(call(trusting(server, "127.0.0.9")), "200 hello");
  EXPECT_TRUE(mentions(call(trusting(server, "")), "IP address mismatch"));
  EXPECT_TRUE(mentions(call(trusting(server, "other.test")), "hostname mismatch"));
  EXPECT_TRUE(mentions(call(trusting(caller, "backend.test")), "certificate refused"));
  EXPECT_EQ(call({.insecure_skip_verify = true}), "200 hello");

  config::Tls known = caller.settings();
  known.insecure_skip_verify = true;
  EXPECT_EQ(call(known, &caller), "200 hello");
  EXPECT_TRUE(mentions(call({.insecure_skip_verify = true}, &caller), " while "));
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

/// One client, and a backend that the test plays step by step on the client's own thread.
class KeepAlive : public ::testing::Test {
 protected:
  KeepAlive() { listen(port_.fd(), 512); }
  void TearDown() override {
    for (const int connection : connections_) close(connection);
  }

  void send(HttpClient::Request request, Duration timeout = 60s) {
    request.timeout = timeout;
    client_->send(std::move(request), [this](const HttpClient::Result& result) {
      results_.push_back(describe(result));
    });
  }
  void post() {
    send({.method = "POST",
          .url = port_.url(),
          .headers = {{"Content-Type", "a/b"}},
          .body = "{}",
          .skip_error_body = true});
  }

  template <class Condition>
  void run_until(Condition holds) {
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    while (!holds()) {
      if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error{"timed out"};
      context_.run_one_for(1ms);
    }
  }

  std::string next_result() {
    run_until([this] { return !results_.empty(); });
    return std::exchange(results_, {}).at(0);
  }

  static bool is_readable(int fd) {
    pollfd watched{.fd = fd, .events = POLLIN};
    return poll(&watched, 1, 0) == 1;
  }

  int next_connection() {
    run_until([this] { return is_readable(port_.fd()); });
    return connections_.emplace_back(accept(port_.fd(), nullptr, nullptr));
  }

  /// Empty if the client has closed the connection.
  std::string receive(int connection) {
    run_until([&] { return is_readable(connection); });
    std::array<char, 4096> bytes{};
    const ssize_t size = recv(connection, bytes.data(), bytes.size(), 0);
    return {bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
  }

  /// Returns the request.
  std::string respond(int connection, const std::string& reply = kKeepAliveReply) {
    std::string request = receive(connection);
    EXPECT_NE(request, "");
    ::send(connection, reply.data(), reply.size(), MSG_NOSIGNAL);
    return request;
  }

  /// Makes a call that needs a new connection, and returns that.
  int first_call(const std::string& reply = kKeepAliveReply) {
    post();
    const int connection = next_connection();
    respond(connection, reply);
    EXPECT_EQ(next_result(), "200 ");
    return connection;
  }

  void reset(int connection) {
    const linger at_once{.l_onoff = 1};
    setsockopt(connection, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    close(connection);
    std::erase(connections_, connection);
  }

  static std::string empty_reply(const std::string& status, const std::string& header) {
    return "HTTP/1.1 " + status + "\r\n" + header + "\r\nContent-Length: 0\r\n\r\n";
  }

  static inline const std::string kKeepAliveHeader = "Keep-Alive: timeout=600";
  static inline const std::string kKeepAliveReply = empty_reply("200 OK", kKeepAliveHeader);

  Port port_;
  std::vector<int> connections_;
  std::vector<std::string> results_;
  boost::asio::io_context context_;
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> work_{
      context_.get_executor()};
  std::unique_ptr<HttpClient> client_ = make_http_client(context_);
};

TEST_F(KeepAlive, SilentBackendDoesNotHoldUpAnotherCall) {
  const Peer prompt{{ok("hello")}};
  send({.url = port_.url()});
  send({.url = prompt.url()});
  EXPECT_EQ(next_result(), "200 hello");
}

TEST_F(KeepAlive, OneConnectionCarriesCallAfterCall) {
  const int connection = first_call();
  for (const auto& [reply, expected] :
       {std::pair{kChunked + "2\r\nhi\r\n0\r\nA: b\r\n\r\n", "200 hi"},
        {"HTTP/1.1 403 No\r\nContent-Length: 2\r\n\r\nno", "403 "},
        {ok("hello").bytes, "200 hello"}}) {
    post();
    respond(connection, reply);
    EXPECT_EQ(next_result(), expected);
  }
}

TEST_F(KeepAlive, ConnectionIsClosedIfTheReplyRulesOutAnother) {
  for (const std::string& reply :
       {empty_reply("200 OK", "Connection: close\r\n" + kKeepAliveHeader),
        kKeepAliveReply + ok("stray").bytes,
        empty_reply("200 OK", "Transfer-Encoding: chunked\r\n" + kKeepAliveHeader) + "0\r\n\r\n",
        "HTTP/1.0 200 OK\r\n" + kKeepAliveHeader + "\r\nContent-Length: 0\r\n\r\n",
        "HTTP/1.0 200 OK\r\n" + kKeepAliveHeader +
            "\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"}) {
    EXPECT_EQ(receive(first_call(reply)), "") << reply;
  }
}

TEST_F(KeepAlive, IdleConnectionExpires) {
  EXPECT_EQ(receive(first_call(empty_reply("200 OK", "Keep-Alive: timeout=1, max=9"))), "");
}

TEST_F(KeepAlive, IdleConnectionThatTheBackendClosesIsDropped) {
  const int connection = first_call();
  shutdown(connection, SHUT_WR);
  EXPECT_EQ(receive(connection), "");
}

TEST_F(KeepAlive, ConnectionLostJustBeforeACallIsNotUsed) {
  // The loop does not run in between, so only the check before reuse can tell.
  shutdown(first_call(), SHUT_WR);
  reset(first_call());
  const std::string stray = empty_reply("408 Timeout", "A: b");
  ::send(first_call(), stray.data(), stray.size(), MSG_NOSIGNAL);
  first_call();
}

TEST_F(KeepAlive, CallThatMayHaveArrivedIsNotSentAgain) {
  for (const bool by_reset : {false, true}) {
    const int connection = first_call();
    post();
    ASSERT_NE(receive(connection), "");
    if (by_reset) reset(connection);
    if (!by_reset) shutdown(connection, SHUT_WR);

    EXPECT_TRUE(mentions(next_result(), "while reading the reply"));
    EXPECT_FALSE(is_readable(port_.fd()));
  }
}

TEST_F(KeepAlive, BadReplyFailsItsCallAndClosesItsConnection) {
  for (const std::string& reply :
       {std::string{"garbage\r\n\r\n"}, kChunked + "zz\r\n",
        std::string{"HTTP/1.1 200 OK\r\nContent-Length: 100000000\r\n\r\n"}}) {
    const int connection = first_call();
    post();
    respond(connection, reply);
    EXPECT_TRUE(mentions(next_result(), "while reading the reply"));
    EXPECT_EQ(receive(connection), "");
  }
}

TEST_F(KeepAlive, ConnectionOfACallThatTimedOutIsClosed) {
  const int connection = first_call();
  send({.url = port_.url()}, 20ms);
  EXPECT_TRUE(mentions(next_result(), "timed out"));
  EXPECT_NE(receive(connection), "");
  EXPECT_EQ(receive(connection), "");
}

TEST_F(KeepAlive, AtMost256ConnectionsStayIdle) {
  constexpr std::size_t kCalls = 260;
  for (std::size_t count = 0; count < kCalls; ++count) post();
  while (connections_.size() < kCalls) next_connection();
  for (const int connection : connections_) respond(connection);
  run_until([this] { return results_.size() == kCalls; });

  run_until([this] { return std::ranges::count_if(connections_, is_readable) >= 4; });
  EXPECT_EQ(std::ranges::count_if(connections_, is_readable), 4);
}

TEST_F(KeepAlive, APostFollowsOnlyRedirects307And308) {
  const int connection = first_call();
  const std::string rest =
      " /b HTTP/1.1\r\nHost: " + port_.authority() + "\r\nUser-Agent: gyre\r\n";
  for (const int status : {301, 302, 303, 307, 308}) {
    post();
    respond(connection, empty_reply(std::to_string(status) + " Moved", "Location: /b"));
    if (status >= 307) {
      EXPECT_EQ(respond(connection),
                "POST" + rest + "Content-Length: 2\r\nContent-Type: a/b\r\n\r\n{}");
    }
    EXPECT_EQ(next_result(), std::to_string(status < 307 ? status : 200) + ' ');
  }
}

TEST_F(KeepAlive, TlsConnectionServesOnlyItsOwnContext) {
  const Identity identity{"IP:127.0.0.1"};
  const Identity stranger{"IP:127.0.0.1"};
  const TlsContext trusting = *make_client_tls_context({.server_ca_pem = identity.certificate});
  const TlsContext doubting = *make_client_tls_context({.server_ca_pem = stranger.certificate});
  const Peer peer{{{.bytes = kKeepAliveReply, .times = 3}, ok("")}, &identity};
  const std::string url = "https://" + peer.authority();
  for (int count = 0; count < 2; ++count) {
    send({.url = url, .tls = trusting});
    EXPECT_EQ(next_result(), "200 ");
  }

  // The peer comes to this call's own connection once the first has had its third request.
  send({.url = url, .tls = doubting});
  send({.url = url, .tls = trusting});
  run_until([this] { return results_.size() == 2; });
  std::ranges::sort(results_);
  EXPECT_EQ(results_[0], "200 ");
  EXPECT_TRUE(mentions(results_[1], "certificate refused"));
}

}  // namespace
}  // namespace gyre::testing
