// The flush pass on real sockets, whichever way its sends reach the kernel.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <deque>
#include <string>
#include <thread>

#include <gtest/gtest.h>

#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

// As a container does, but for this thread alone. False if the system has no such filters.
bool forbid(unsigned system_call) {
  std::array<sock_filter, 4> rules{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{rules.size(), rules.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

class Pipe final : private Sink, private Framing, public LoopWriter {
 public:
  explicit Pipe(Loop& loop) : LoopWriter{loop, kConfig, *this, *this} {
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends_.data()), 0);
    const int small = 4096;
    setsockopt(ends_[0], SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
  }

  ~Pipe() {
    for (const int end : ends_) close(end);
  }

  void hang_up() { shutdown(ends_[1], SHUT_RDWR); }

  /// Reads until the writer has no more.
  std::string read_all() {
    std::string all;
    std::array<char, 4096> piece{};
    for (ssize_t size = 0; (size = read(ends_[1], piece.data(), piece.size())) > 0;) {
      all.append(piece.data(), static_cast<std::size_t>(size));
      if (std::exchange(awaits_room_, false)) writer().on_writable();
    }
    return all;
  }

  int plain_sends = 0;
  std::vector<WriterEvent> events;

 private:
  static inline const WriterConfig kConfig;

  std::optional<std::size_t> write(std::string_view bytes) override {
    ++plain_sends;
    const ssize_t sent = send(ends_[0], bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) return std::nullopt;
    return std::max<ssize_t>(sent, 0);
  }
  void await_writable() override { awaits_room_ = true; }
  std::optional<int> descriptor() const override { return ends_[0]; }
  void append_frame(std::string& out, std::span<const Packet> packets) const override {
    for (const Packet& packet : packets) out += packet.bytes();
  }
  void on_writer_event(WriterEvent event) override { events.push_back(event); }

  std::array<int, 2> ends_{};
  bool awaits_room_ = false;
};

// Short messages, some that only partly fit, some that meet a full socket, and a peer that has
// left. Returns how many sends the short ones to the others took that were not the ring's.
int exercise(ManualLoops& loops) {
  const Loop::Scope scope{loops[0]};
  std::deque<Pipe> pipes;
  while (pipes.size() < FlushPass::kMaxWritersPerSlice + 50) pipes.emplace_back(loops[0]);
  std::vector<std::string> sent(pipes.size());
  const auto send_all = [&](const auto& size_for) {
    for (std::size_t i = 0; i < pipes.size(); ++i) {
      const std::string message = std::to_string(i) + std::string(size_for(i), 'x');
      sent[i] += message;
      pipes[i].writer().enqueue(Packet::messages(message));
    }
    loops.settle();
  };

  pipes.back().hang_up();
  send_all([](std::size_t) { return 10; });
  int plain_sends = 0;
  for (std::size_t i = 0; i + 1 < pipes.size(); ++i) plain_sends += pipes[i].plain_sends;

  for (int round = 0; round < 30; ++round) {
    send_all([](std::size_t i) { return i % 50 == 0 ? 20'000 : i % 7; });
  }
  EXPECT_EQ(pipes.back().events, std::vector{WriterEvent::broken});
  for (std::size_t i = 0; i + 1 < pipes.size(); ++i) {
    EXPECT_TRUE(pipes[i].writer().blocked()) << i;
    EXPECT_EQ(pipes[i].read_all(), sent[i]) << i;
    EXPECT_TRUE(pipes[i].events.empty()) << i;
  }
  return plain_sends;
}

TEST(SendRing, MakesTheSendsOfAFlushAndLosesNothingToFullSockets) {
  ManualLoops loops;
  if (!loops[0].flushes().use_io_uring()) GTEST_SKIP() << "io_uring is not to be had here";
  EXPECT_EQ(exercise(loops), 0);
}

TEST(SendRing, PlainSendsServeWhereItIsForbidden) {
  std::jthread{[] {
    if (!forbid(SYS_io_uring_setup)) GTEST_SKIP() << "there is no seccomp here";
    ManualLoops loops;
    EXPECT_FALSE(loops[0].flushes().use_io_uring());
    EXPECT_GT(exercise(loops), FlushPass::kMaxWritersPerSlice);
  }}.join();
}

TEST(SendRing, PlainSendsTakeOverIfItFailsLater) {
  std::jthread{[] {
    ManualLoops loops;
    if (!loops[0].flushes().use_io_uring()) GTEST_SKIP() << "io_uring is not to be had here";
    if (!forbid(SYS_io_uring_enter)) GTEST_SKIP() << "there is no seccomp here";
    EXPECT_GT(exercise(loops), FlushPass::kMaxWritersPerSlice);
  }}.join();
}

}  // namespace
}  // namespace gyre::testing
