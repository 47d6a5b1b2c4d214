#include "server/runtime/process.hpp"

#include <unistd.h>

#include <fstream>

#include <gtest/gtest.h>

namespace gyre {
namespace {

namespace fs = std::filesystem;

struct CgroupQuota : ::testing::Test {
  ~CgroupQuota() override { fs::remove_all(root); }

  void write(const fs::path& file, const char* text) const {
    fs::create_directories((root / file).parent_path());
    std::ofstream{root / file} << text;
  }

  const fs::path root = fs::temp_directory_path() / ("gyre-cgroup-" + std::to_string(getpid()));
};

TEST_F(CgroupQuota, IsNothingWhenUnlimited) {
  write("cpu.max", "max 100000\n");
  write("pod/cpu.cfs_quota_us", "-1\n");
  write("pod/cpu.cfs_period_us", "100000\n");

  EXPECT_EQ(cgroup_cpu_quota(root, "/pod/missing"), std::nullopt);
}

TEST_F(CgroupQuota, IsTheTightestOnTheWayRoundedUp) {
  write("pod/cpu.max", "150000 100000\n");
  write("pod/container/cpu.max", "800000 100000\n");

  EXPECT_EQ(cgroup_cpu_quota(root, "/pod/container"), 2);
}

TEST_F(CgroupQuota, IsReadFromTheFirstVersionToo) {
  write("cpu.cfs_quota_us", "300000\n");
  write("cpu.cfs_period_us", "100000\n");

  EXPECT_EQ(cgroup_cpu_quota(root, ""), 3);
}

}  // namespace
}  // namespace gyre
