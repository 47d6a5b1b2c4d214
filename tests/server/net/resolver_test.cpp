#include "server/net/resolver.hpp"

#include <atomic>
#include <condition_variable>
#include <latch>
#include <mutex>

#include <gtest/gtest.h>

#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

/// Stands in for the system: names that start with "slow" wait for `release`, and "bad" is unknown.
struct FakeDns {
  DnsResult look_up(const std::string& host) {
    ++lookups;
    if (host.starts_with("slow")) release.wait();
    if (host == "bad") return NetError{"unknown"};
    return Strings{"address of " + host};
  }

  std::atomic<int> lookups = 0;
  std::latch release{1};
};

class Resolving : public ::testing::Test {
 protected:
  void TearDown() override {
    if (!dns_->release.try_wait()) dns_->release.count_down();
  }

  Resolver::Query& ask(const std::string& host) {
    resolver_.resolve(host, queries_.emplace_back(), [this](const DnsResult& answer) {
      answers_.push_back(answer ? answer->at(0) : answer.error().message);
    });
    return queries_.back();
  }

  void finish_one_lookup() {
    std::unique_lock lock{mutex_};
    ASSERT_TRUE(posted_.wait_for(lock, 60s, [this] { return !tasks_.empty(); }));
    tasks_.back()();
    tasks_.pop_back();
  }

  void post(std::function<void()> task) {
    const std::scoped_lock lock{mutex_};
    tasks_.push_back(std::move(task));
    posted_.notify_one();
  }

  ManualClock clock_;
  std::shared_ptr<FakeDns> dns_ = std::make_shared<FakeDns>();
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<std::function<void()>> tasks_;
  std::vector<Resolver::Query> queries_;
  Strings answers_;
  Resolver resolver_{clock_, [this](std::function<void()> task) { post(std::move(task)); },
                     [dns = dns_](const std::string& host) { return dns->look_up(host); }};
};

TEST_F(Resolving, AStormSharesOneLookupAndThoseWhoLeftAreNotTold) {
  for (int count = 0; count < 1000; ++count) {
    ask("slow");
    ask("slow").reset();
  }
  dns_->release.count_down();
  finish_one_lookup();

  EXPECT_EQ(answers_, Strings(1000, "address of slow"));
  EXPECT_EQ(dns_->lookups, 1);
}

TEST_F(Resolving, ASlowNameHoldsUpNoOther) {
  ask("slow");
  ask("::1");
  ask("quick");
  finish_one_lookup();

  EXPECT_EQ(answers_, (Strings{"::1", "address of quick"}));
}

TEST_F(Resolving, AnAnswerIsKeptForItsTime) {
  for (const auto& [host, time] :
       {std::pair{"good", Resolver::kAddressTtl}, {"bad", Resolver::kFailureTtl}}) {
    answers_.clear();
    ask(host);
    finish_one_lookup();
    clock_.advance(time - 1ns);
    ask(host);
    EXPECT_EQ(answers_.size(), 2U);

    clock_.advance(1ns);
    ask(host);
    EXPECT_EQ(answers_.size(), 2U);
    finish_one_lookup();
    EXPECT_EQ(answers_.size(), 3U);
  }
}

TEST_F(Resolving, PastTheBoundOnLookupsOnlyKnownNamesAreAnswered) {
  ask("known");
  finish_one_lookup();
  clock_.advance(1h);
  for (std::size_t count = 0; count < Resolver::kMaxLookups; ++count)
    ask("slow" + std::to_string(count));
  ask("known");
  ask("new");

  EXPECT_EQ(answers_,
            (Strings{"address of known", "address of known", "too many lookups are in progress"}));
}

}  // namespace
}  // namespace gyre::testing
