// The server's side of TLS against OpenSSL's client, with no socket in between.

#include "server/net/tls_session.hpp"

#include <array>
#include <memory>
#include <string>
#include <utility>

#include <gtest/gtest.h>

#include "tests/server/net/tls_client.hpp"

namespace gyre::testing {
namespace {

using TlsStatus = TlsSession::Status;

struct TlsPair {
  explicit TlsPair(int version) : client{version} { server.begin(self_signed_context()); }

  TlsStatus exchange_one_flight() {
    const TlsStatus status = server.continue_handshake(input += client.continue_handshake());
    client.receive(std::exchange(TlsSession::output(), {}));
    return status;
  }

  /// Returns what the client reads after the server has sent `text` back.
  std::string echo(std::string_view text) {
    std::array<char, 64> buffer{};
    const auto [status, size] = server.decrypt(input += client.encrypt(text), buffer);
    if (status != TlsStatus::done || !server.encrypt({buffer.data(), size})) return "failed";
    client.receive(std::exchange(TlsSession::output(), {}));
    return client.decrypt_some();
  }

  TlsClient client;
  TlsSession server;
  std::string input;
};

TEST(TlsSession, SessionsOfOneThreadDoNotDisturbEachOther) {
  TlsPair modern{TLS1_3_VERSION};
  TlsPair older{TLS1_2_VERSION};
  auto abandoned = std::make_unique<TlsPair>(TLS1_3_VERSION);

  for (TlsPair* pair : {&modern, abandoned.get(), &older}) {
    EXPECT_EQ(pair->exchange_one_flight(), TlsStatus::needs_input);
  }
  EXPECT_EQ(modern.exchange_one_flight(), TlsStatus::done);
  abandoned.reset();
  EXPECT_EQ(modern.echo("first"), "first");
  EXPECT_EQ(older.exchange_one_flight(), TlsStatus::done);
  EXPECT_EQ(older.echo("second"), "second");
  EXPECT_EQ(modern.echo("third"), "third");
}

TEST(TlsSession, TrafficKeysCanBeUpdatedAfterTheEphemeralOnesAreGone) {
  TlsPair pair{TLS1_3_VERSION};
  pair.exchange_one_flight();
  ASSERT_EQ(pair.exchange_one_flight(), TlsStatus::done);

  for (const char* text : {"first", "second"}) {
    ASSERT_EQ(SSL_key_update(pair.client.ssl(), SSL_KEY_UPDATE_REQUESTED), 1);
    EXPECT_EQ(pair.echo(text), text);
  }
}

}  // namespace
}  // namespace gyre::testing
