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

using CgroupMemory = CgroupQuota;

TEST_F(CgroupMemory, IsNothingWhenUnlimited) {
  write("pod/memory.max", "max\n");
  write("pod/memory.high", "max\n");

  EXPECT_EQ(cgroup_memory_limit(root, "/pod/missing"), std::nullopt);
}

TEST_F(CgroupMemory, IsTheTightestOnTheWay) {
  write("pod/memory.max", "268435456\n");
  write("pod/container/memory.max", "8589934592\n");
  write("pod/throttled/memory.max", "max\n");
  write("pod/throttled/memory.high", "134217728\n");

  EXPECT_EQ(cgroup_memory_limit(root, "/pod/container"), 256 << 20);
  EXPECT_EQ(cgroup_memory_limit(root, "/pod/throttled"), 128 << 20);
}

// A container of version 1 sees its own cgroup as the root, under a path that it cannot see.
TEST_F(CgroupMemory, IsReadFromTheFirstVersionToo) {
  write("memory.limit_in_bytes", "268435456\n");
  write("unlimited/memory.limit_in_bytes", "9223372036854771712\n");

  EXPECT_EQ(cgroup_memory_limit(root, "/docker/hidden"), 256 << 20);
  EXPECT_EQ(cgroup_memory_limit(root, "/unlimited"), 256 << 20);
}

TEST(CgroupPath, IsThatOfTheControllersHierarchy) {
  const std::string text = "5:cpuset:/a\n4:cpu,cpuacct:/b\n3:memory:/c:d\n0::/e\n";

  EXPECT_EQ(cgroup_path(text, "cpu"), "/b");
  EXPECT_EQ(cgroup_path(text, "memory"), "/c:d");
  EXPECT_EQ(cgroup_path(text, ""), "/e");
  EXPECT_EQ(cgroup_path("0::/e\n", "memory"), "");
}

}  // namespace
}  // namespace gyre
