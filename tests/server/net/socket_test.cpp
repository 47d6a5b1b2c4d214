// A real socket: which events it reports, and what its peer gets when it is closed.

#include "server/net/socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <functional>
#include <string>
#include <thread>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <gtest/gtest.h>

#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/loop.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

using boost::asio::ip::tcp;

class ConnectedSocket : public ::testing::Test, Socket::Listener {
 protected:
  void SetUp() override {
    tcp::acceptor acceptor{context_, {boost::asio::ip::address_v4::loopback(), 0}};
    peer_.connect(acceptor.local_endpoint());
    peer_.set_option(tcp::no_delay{true});
    descriptor_ = ::accept4(acceptor.native_handle(), nullptr, nullptr, SOCK_NONBLOCK);
    socket_ = make_tcp_socket(loop_, descriptor_);
    ASSERT_NE(socket_, nullptr);
    socket_->set_listener(*this);
  }

  void send(std::string_view bytes, int flags = 0) {
    ASSERT_EQ(::send(peer_.native_handle(), bytes.data(), bytes.size(), flags), bytes.size());
  }

  /// Waits until the kernel has the event, so that the loop finds it with the earlier ones.
  void await_in_kernel(short event) const {
    pollfd wanted{.fd = descriptor_, .events = event};
    ASSERT_EQ(::poll(&wanted, 1, 10'000), 1);
  }

  void turn() {
    loop_.post([] {});  // So that the turn does not wait for I/O.
    loop_.turn();
  }

  void turn_until(const std::function<bool()>& is_done) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{10};
    while (!is_done() && std::chrono::steady_clock::now() < deadline) turn();
    EXPECT_TRUE(is_done()) << input_;
  }

  // Reads four bytes at a time, and marks the end of the stream with a full stop.
  void on_readable() override {
    ++readable_calls_;
    std::array<char, 4> buffer{};
    const std::optional<std::size_t> size = socket_->read(buffer);
    input_ += size ? std::string_view{buffer.data(), *size} : ".";
    if (size) socket_->await_readable();
  }

  void on_writable() override { ++writable_calls_; }

  ManualClock clock_;
  std::unique_ptr<Reactor> reactor_ = make_asio_reactor();
  LoopGroup loops_{clock_};
  Loop& loop_ = loops_.add(*reactor_);
  const Loop::Scope scope_{loop_};
  boost::asio::io_context context_;
  tcp::socket peer_{context_};
  int descriptor_ = -1;
  std::unique_ptr<Socket> socket_;
  std::string input_;
  int readable_calls_ = 0;
  int writable_calls_ = 0;
};

TEST_F(ConnectedSocket, AShortReadIsNotFollowedByAnEmptyOne) {
  socket_->await_readable();
  send("abc");
  turn_until([this] { return input_ == "abc"; });
  turn();
  EXPECT_EQ(readable_calls_, 1);
}

TEST_F(ConnectedSocket, InputThatNobodyAwaitedIsReportedLaterAndInFull) {
  send("abcdefghij");
  await_in_kernel(POLLIN);
  for (int i = 0; i < 2; ++i) turn();
  EXPECT_EQ(readable_calls_, 0);

  socket_->await_readable();
  turn_until([this] { return input_ == "abcdefghij"; });
}

TEST_F(ConnectedSocket, AnEndThatCameWithTheLastBytesIsReported) {
  socket_->await_readable();
  send("abc");
  peer_.close();
  await_in_kernel(POLLRDHUP);
  turn_until([this] { return input_ == "abc."; });
}

TEST_F(ConnectedSocket, UrgentDataHidesNothingBehindIt) {
  socket_->await_readable();
  send("a");
  send("!", MSG_OOB);
  send("bc");
  await_in_kernel(POLLPRI);
  turn_until([this] { return input_ == "abc"; });
}

TEST_F(ConnectedSocket, InputAndRoomThatCameTogetherAreBothReportedOnce) {
  send("abc");
  await_in_kernel(POLLIN);
  socket_->await_readable();
  socket_->await_writable();
  turn_until([this] { return input_ == "abc" && writable_calls_ > 0; });

  send("d");
  turn_until([this] { return input_ == "abcd"; });
  EXPECT_EQ(writable_calls_, 1);
}

TEST_F(ConnectedSocket, ADestroyedSocketHearsNothingThoughAnotherDescriptorKeepsItOpen) {
  const int other = ::dup(descriptor_);
  socket_->await_readable();
  socket_.reset();
  descriptor_ = other;
  send("abc");
  await_in_kernel(POLLIN);
  turn();
  EXPECT_EQ(readable_calls_, 0);
  ::close(other);
}

TEST_F(ConnectedSocket, InputDoesNotWaitForAllOfAsiosHandlers) {
  socket_->await_readable();
  reactor_->wake();
  loop_.turn();  // It waits, so Asio watches the sockets from now on.

  // Each handler lasts longer than a poll may, so a turn runs only one of them.
  int handlers_run = 0;
  for (int i = 0; i < 3; ++i) {
    boost::asio::post(io_context_of(loop_), [&handlers_run] {
      std::this_thread::sleep_for((Reactor::kSlicesPerPoll + 1) * kTimeSlice);
      ++handlers_run;
    });
  }
  turn_until([&] { return handlers_run == 1; });
  send("abc");
  await_in_kernel(POLLIN);
  turn();

  EXPECT_EQ(input_, "abc");
  EXPECT_EQ(handlers_run, 2);
  turn_until([&] { return handlers_run == 3; });
}

// The socket has refused bytes. The loop never turns, so it is never told that it is writable.
class FullSocket : public ConnectedSocket {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(ConnectedSocket::SetUp());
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
