// How TLS shares a busy loop. These loops never have time for work that is done inline.

#include "server/net/tls_socket.hpp"

#include <array>
#include <memory>
#include <string>
#include <utility>

#include <gtest/gtest.h>

#include "tests/server/net/tls_client.hpp"
#include "tests/support/fake_socket.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

class TlsOnABusyLoop : public ::testing::Test, Socket::Listener {
 protected:
  TlsOnABusyLoop() {
    socket_->set_listener(*this);
    socket_->await_readable();
    for (int flight = 0; flight < 2; ++flight) {
      inner_->deliver(client_.continue_handshake());
      loops_.settle();
      client_.receive(std::exchange(inner_->written, {}));
    }
    EXPECT_EQ(read_until_empty(), "");
  }

  std::string read_until_empty() {
    std::string text;
    std::array<char, 500> buffer{};  // A record does not end where a read does.
    while (const std::size_t size = socket_->read(buffer).value_or(0)) {
      text.append(buffer.data(), size);
    }
    is_readable_ = false;
    socket_->await_readable();
    return text;
  }

  void on_readable() override { is_readable_ = true; }
  void on_writable() override {}

  ManualLoops loops_{1};
  const Loop::Scope scope_{loops_[0]};
  EvictingQuota quota_;
  TlsClient client_;
  FakeSocket* const inner_ = new FakeSocket;
  const std::unique_ptr<Socket> socket_ =
      make_tls_socket(std::make_shared<HandshakeQueue>(loops_[0], 1 << 20), quota_,
                      self_signed_context(), std::unique_ptr<Socket>{inner_});
  bool is_readable_ = false;
};

TEST_F(TlsOnABusyLoop, ShortInputIsDecryptedAtOnce) {
  inner_->deliver(client_.encrypt("short"));
  EXPECT_TRUE(is_readable_);
  EXPECT_EQ(read_until_empty(), "short");
}

TEST_F(TlsOnABusyLoop, LongInputWaitsForOneTurnAndIsThenReadWhole) {
  const std::string message(50'000, 'x');
  for (int round = 0; round < 2; ++round) {
    inner_->deliver(client_.encrypt(message));
    EXPECT_EQ(read_until_empty(), "");
    EXPECT_FALSE(is_readable_);

    loops_.settle();
    EXPECT_TRUE(is_readable_);
    EXPECT_EQ(read_until_empty().size(), message.size());
  }
}

}  // namespace
}  // namespace gyre::testing
