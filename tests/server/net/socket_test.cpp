// What the peer of a real socket gets when that is closed.

#include "server/net/socket.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>

#include <gtest/gtest.h>

#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/loop.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

// The socket has refused bytes, and waits for room. The loop never turns, so it does not hear of
// any.
class FullSocket : public ::testing::Test {
 protected:
  void SetUp() override {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const name = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    ASSERT_EQ(::bind(acceptor_, name, size), 0);
    ASSERT_EQ(::listen(acceptor_, 1), 0);
    ASSERT_EQ(::getsockname(acceptor_, name, &size), 0);
    ASSERT_EQ(::connect(peer_, name, size), 0);
    socket_ = make_tcp_socket(loop_, ::accept4(acceptor_, nullptr, nullptr, SOCK_NONBLOCK));
    ASSERT_NE(socket_, nullptr);

    const std::string filler(1 << 20, 'x');
    while (write(filler) == filler.size()) {
    }
    socket_->await_writable();
  }

  void TearDown() override {
    ::close(peer_);
    ::close(acceptor_);
  }

  std::size_t write(std::string_view bytes) {
    const std::size_t taken = socket_->write(bytes).value();
    unread_ += taken;
    return taken;
  }

  ssize_t read_some() {
    std::array<char, 4096> buffer{};
    const ssize_t size = ::recv(peer_, buffer.data(), buffer.size(), 0);
    if (size > 0) unread_ -= static_cast<std::size_t>(size);
    return size;
  }

  /// Returns the error with which the peer's stream ends, or zero.
  int close_and_read_all() {
    socket_.reset();
    for (;;) {
      if (const ssize_t size = read_some(); size <= 0) return size == 0 ? 0 : errno;
    }
  }

  ManualClock clock_;
  std::unique_ptr<Reactor> reactor_ = make_asio_reactor();
  LoopGroup loops_{clock_};
  Loop& loop_ = loops_.add(*reactor_);
  const Loop::Scope scope_{loop_};
  const int acceptor_ = ::socket(AF_INET, SOCK_STREAM, 0);
  const int peer_ = ::socket(AF_INET, SOCK_STREAM, 0);
  std::unique_ptr<Socket> socket_;
  std::size_t unread_ = 0;
};

TEST_F(FullSocket, IsReset) { EXPECT_EQ(close_and_read_all(), ECONNRESET); }

TEST_F(FullSocket, IsNotResetIfItHasTakenTheLastBytesMeanwhile) {
  while (write("!") == 0) ASSERT_GT(read_some(), 0);
  EXPECT_EQ(close_and_read_all(), 0);
  EXPECT_EQ(unread_, 0);
}

TEST_F(FullSocket, IsNotResetIfItsOwnerHasFinishedWriting) {
  socket_->finish_writing();
  EXPECT_EQ(close_and_read_all(), 0);
  EXPECT_EQ(unread_, 0);
}

}  // namespace
}  // namespace gyre::testing
