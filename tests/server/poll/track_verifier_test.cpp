#include "server/auth/track_verifier.hpp"

#include <gtest/gtest.h>

namespace gyre {
namespace {

// Node.js's crypto made this for the secret "secret", the user "ann" and the channel "poll:a".
const proto::TrackBatch kSigned{
    "1000:2000:255c56a2ba6f92ca350bd14266a80c63ebd1730696864acdc581ffcca862f981",
    {{"a", 5}, {"b", 0}}};

// The expiry, or the error's code.
std::int64_t verify(const config::SharedPoll& config, std::int64_t now,
                    const proto::TrackBatch& batch = kSigned) {
  const auto result = TrackVerifier{config}.verify(batch, "ann", "poll:a", now);
  return result ? *result : result.error().error.code;
}

TEST(TrackVerifier, ASignatureHoldsUntilFiveSecondsAfterItsExpiry) {
  const config::SharedPoll config{.hmac_secret_key = "secret"};
  EXPECT_EQ(verify(config, 0), 2000);
  EXPECT_EQ(verify(config, 2005), 2000);
  EXPECT_EQ(verify(config, 2006), 109);
  EXPECT_EQ(verify({}, 0), 103);
}

TEST(TrackVerifier, ThePreviousSecretEndsByBothTheClockAndTheTimeOfSigning) {
  const auto until = [](std::int64_t time) { return config::SharedPoll{"next", "secret", time}; };
  EXPECT_EQ(verify(until(0), 1999), 2000);
  EXPECT_EQ(verify(until(1500), 1500), 2000);
  EXPECT_EQ(verify(until(1500), 1501), 103);
  EXPECT_EQ(verify(until(1000), 0), 2000);
  EXPECT_EQ(verify(until(999), 0), 103);
}

TEST(TrackVerifier, TheTimesAreSignedAsWritten) {
  proto::TrackBatch batch = kSigned;
  batch.signature.insert(0, "0");
  EXPECT_EQ(verify({.hmac_secret_key = "secret"}, 0, batch), 103);
}

}  // namespace
}  // namespace gyre
