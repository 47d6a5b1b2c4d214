#include "server/net/resolver.hpp"

#include <atomic>
#include <latch>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <gtest/gtest.h>

#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

namespace asio = boost::asio;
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

  Resolver::Query& resolve(const std::string& host) {
    resolver_.resolve(host, queries_.emplace_back(), [this](const DnsResult& result) {
      results_.push_back(result ? result->at(0) : result.error().message);
    });
    return queries_.back();
  }

  void finish_one_lookup() { ASSERT_EQ(context_.run_one_for(60s), 1U); }

  ManualClock clock_;
  std::shared_ptr<FakeDns> dns_ = std::make_shared<FakeDns>();
  asio::io_context context_;
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  std::vector<Resolver::Query> queries_;
  Strings results_;
  Resolver resolver_{clock_,
                     [this](std::function<void()> task) { asio::post(context_, std::move(task)); },
                     [dns = dns_](const std::string& host) { return dns->look_up(host); }};
};

TEST_F(Resolving, CallersShareOneLookupAndThoseThatCancelGetNoResult) {
  for (int count = 0; count < 1000; ++count) {
    resolve("slow");
    resolve("slow").reset();
  }
  dns_->release.count_down();
  finish_one_lookup();

  EXPECT_EQ(results_, Strings(1000, "address of slow"));
  EXPECT_EQ(dns_->lookups, 1);
}

TEST_F(Resolving, ASlowNameHoldsUpNoOther) {
  resolve("slow");
  resolve("::1");
  resolve("quick");
  finish_one_lookup();

  EXPECT_EQ(results_, (Strings{"::1", "address of quick"}));
}

TEST_F(Resolving, AResultIsCachedForItsTtl) {
  for (const auto& [host, time] :
       {std::pair{"good", Resolver::kAddressTtl}, {"bad", Resolver::kFailureTtl}}) {
    results_.clear();
    resolve(host);
    finish_one_lookup();
    clock_.advance(time - 1ns);
    resolve(host);
    EXPECT_EQ(results_.size(), 2U);

    clock_.advance(1ns);
    resolve(host);
    EXPECT_EQ(results_.size(), 2U);
    finish_one_lookup();
    EXPECT_EQ(results_.size(), 3U);
  }
}

TEST_F(Resolving, AtTheLimitOnLookupsOnlyCachedNamesResolve) {
  resolve("known");
  finish_one_lookup();
  clock_.advance(1h);
  for (std::size_t count = 0; count < Resolver::kMaxLookups; ++count)
    resolve("slow" + std::to_string(count));
  resolve("known");
  resolve("new");

  EXPECT_EQ(results_,
            (Strings{"address of known", "address of known", "too many lookups are in progress"}));
}

}  // namespace
}  // namespace gyre::testing
