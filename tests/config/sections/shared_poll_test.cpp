#include "config/sections/shared_poll.hpp"

#include <chrono>
#include <string>

#include "tests/config/fixture.hpp"

namespace gyre::config {
namespace {

using namespace std::chrono_literals;

class SharedPollSection : public ConfigTest {
 protected:
  static std::string poll_namespace(const std::string& options) {
    return "channel.namespaces: [{name: aa, subscription_type: shared_poll, " + options + "}]\n";
  }

  const std::string secret = "shared_poll.hmac_secret_key: " + std::string(32, 's') + "\n";
  const std::string proxy = "channel.proxy.shared_poll_refresh.endpoint: http://localhost/poll\n";
  const std::string valid = secret + proxy + poll_namespace("");
};

TEST_F(SharedPollSection, ANamespaceNeedsASecretAndAProxy) {
  EXPECT_TRUE(refused(load_yaml(proxy + poll_namespace("")), "shared_poll.hmac_secret_key: "));
  EXPECT_TRUE(refused(load_yaml(secret + poll_namespace("")),
                      "channel.proxy.shared_poll_refresh.endpoint: "));
  const std::string named = poll_namespace("shared_poll: {proxy_name: own}") + secret;
  expect_rule("channel.namespaces[aa].shared_poll.proxy_name", named,
              named + "proxies: [{name: own, endpoint: http://localhost/poll}]");
}

TEST_F(SharedPollSection, PublishingNeedsVersionsAndNothingMaySkipChanges) {
  const auto with = [&](const char* options) { return poll_namespace(options) + secret + proxy; };
  expect_rule("channel.namespaces[aa].shared_poll.publish_enabled",
              with("shared_poll: {publish_enabled: true}"),
              with("shared_poll: {publish_enabled: true, mode: versioned}"));
  expect_rule("channel.namespaces[aa].slow_consumer", with("slow_consumer: latest"), valid);
}

TEST_F(SharedPollSection, ZeroOrLessMeansTheDefault) {
  for (const int number : {0, -1}) {
    const Duration time = number * 1s;
    const SharedPollOptions poll{.refresh_interval = time,
                                 .refresh_batch_size = number,
                                 .max_keys_per_connection = number,
                                 .track_expired_extra_delay = time,
                                 .channel_shutdown_delay = time};
    EXPECT_EQ(poll.effective_interval(), 10s);
    EXPECT_EQ(poll.effective_batch_size(), 1000);
    EXPECT_EQ(poll.effective_max_keys(), 5000);
    EXPECT_EQ(poll.effective_extra_delay(), 25s);
    EXPECT_EQ(poll.effective_shutdown_delay(), number == 0 ? 1s : 0s);
    EXPECT_EQ(SharedPoll{.concurrency_limit = number}.effective_concurrency_limit(), 64);
  }
}

}  // namespace
}  // namespace gyre::config
