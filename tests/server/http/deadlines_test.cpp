// How long an HTTP connection may take over each step. Some of these limits are too long for an
// end-to-end test to wait for.

#include <memory>
#include <string>

#include <gtest/gtest.h>

#include "server/http/http_connection.hpp"
#include "tests/support/fake_socket.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

class HttpDeadlines : public ::testing::Test {
 protected:
  struct WatchedSocket final : FakeSocket {
    explicit WatchedSocket(FakeSocket*& pointer) : watcher{pointer} { watcher = this; }
    ~WatchedSocket() override { watcher = nullptr; }

    FakeSocket*& watcher;
  };

  HttpDeadlines() {
    router_.add("/a", {.max_body_bytes = 10, .respond = respond});
    serve_http(connections_, loops_[0], router_, std::make_unique<WatchedSocket>(socket_));
  }

  static Async<HttpResponse> respond(Loop& /*loop*/, const HttpRequest& /*request*/) {
    co_return HttpResponse{};
  }

  void send(std::string_view bytes) {
    ASSERT_NE(socket_, nullptr);
    socket_->deliver(bytes);
    loops_.settle();
  }

  void expect_end_after(Duration time) {
    loops_.pass(time - 2ms);
    EXPECT_NE(socket_, nullptr);
    loops_.pass(4ms);
    EXPECT_EQ(socket_, nullptr);
  }

  // The same, while the peer sends a byte every second.
  void expect_end_of_trickle_after(std::chrono::seconds time) {
    for (auto left = time; left > 1s; left -= 1s) {
      loops_.pass(1s);
      send("x");
    }
    expect_end_after(1s);
  }

  FakeSocket* socket_ = nullptr;  // Null once the server has closed it.
  ManualLoops loops_;
  const Loop::Scope scope_{loops_[0]};
  Router router_;
  Connections connections_{1};
};

TEST_F(HttpDeadlines, AHeadHasTenSeconds) {
  send("GET /a HTTP/1.1\r\nHost: gyre\r\nCookie: ");
  expect_end_of_trickle_after(10s);
}

TEST_F(HttpDeadlines, ARequestHasThirtySeconds) {
  send("POST /a HTTP/1.1\r\nHost: gyre\r\nContent-Length: 10\r\n\r\n");
  loops_.pass(25s);
  expect_end_of_trickle_after(5s);
}

TEST_F(HttpDeadlines, AnUnreadResponseHasTenSeconds) {
  socket_->is_full = true;
  send("GET /a HTTP/1.1\r\nHost: gyre\r\n\r\n");
  expect_end_after(10s);
}

TEST_F(HttpDeadlines, AnIdleConnectionHasFiveMinutes) {
  send("GET /a HTTP/1.1\r\nHost: gyre\r\n\r\n");
  EXPECT_TRUE(socket_->written.starts_with("HTTP/1.1 200"));
  expect_end_after(5min);
}

TEST_F(HttpDeadlines, ARefusedPeerHasFiveSecondsOfSilence) {
  send("POST /a HTTP/1.1\r\nHost: gyre\r\nContent-Length: 11\r\n\r\n");
  EXPECT_TRUE(socket_->written.starts_with("HTTP/1.1 413"));
  expect_end_after(5s);
}

TEST_F(HttpDeadlines, ARefusedPeerMayGoOnSendingForThirtySeconds) {
  send("POST /a HTTP/1.1\r\nHost: gyre\r\nContent-Length: 1000\r\n\r\n");
  expect_end_of_trickle_after(30s);
}

TEST_F(HttpDeadlines, ARefusedPeerMaySendForOnlyFiveSecondsOnceTheNodeStops) {
  send("POST /a HTTP/1.1\r\nHost: gyre\r\nContent-Length: 1000\r\n\r\n");
  connections_.shut_down(loops_[0], [] {});
  expect_end_of_trickle_after(5s);
}

}  // namespace
}  // namespace gyre::testing
