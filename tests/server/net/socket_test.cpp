// What the peer of a real socket gets when the socket is closed.

#include "server/net/socket.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <string>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <gtest/gtest.h>

#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/loop.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

using boost::asio::ip::tcp;

// The socket has refused bytes. The loop never turns, so it is never told that it is writable.
class FullSocket : public ::testing::Test {
 protected:
  void SetUp() override {
    tcp::acceptor acceptor{context_, {boost::asio::ip::address_v4::loopback(), 0}};
    peer_.connect(acceptor.local_endpoint());
    socket_ = make_tcp_socket(loop_,
                              ::accept4(acceptor.native_handle(), nullptr, nullptr, SOCK_NONBLOCK));
    ASSERT_NE(socket_, nullptr);

    const std::string filler(1 << 20, 'x');
    while (write(filler) == filler.size()) {
    }
    socket_->await_writable();
  }

  std::size_t write(std::string_view bytes) {
    const std::size_t taken = socket_->write(bytes).value();
    unread_ += taken;
    return taken;
  }

  ssize_t read_some() {
    std::array<char, 4096> buffer{};
    const ssize_t size = ::recv(peer_.native_handle(), buffer.data(), buffer.size(), 0);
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
  boost::asio::io_context context_;
  tcp::socket peer_{context_};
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
