#include <array>
#include <deque>
#include <random>
#include <set>
#include <vector>

#include <gtest/gtest.h>

#include "queue/channel.hpp"
#include "tests/queue/probes.hpp"

namespace gyre::testing {
namespace {

using enum ChannelStatus;

/// Does random things to a Channel and to a plain description of one, and compares them: every
/// answer, every value, and who is woken in which order.
class ChannelModel {
 public:
  explicit ChannelModel(unsigned seed) : random_{seed}, limit_{kLimits[seed % kLimits.size()]} {
    auto channel = limit_ == kNoLimit ? Channel<int>::unbounded() : Channel<int>::bounded(limit_);
    senders_.push_back(std::move(channel.sender));
    receivers_.push_back(std::move(channel.receiver));
    for (int id = 0; id < 2 * kPerSide; ++id) {
      probes_[id].action = [this, id] { woken_.push_back(id); };
      waiters_.emplace_back(probes_[id].waker());
    }
  }

  ~ChannelModel() { senders_.clear(); }  // Empties both lines while their waiters live.

  /// `may_disconnect` allows the last handle of a side to go.
  void step(bool may_disconnect) {
    // Sends and receives take turns at being the more likely, so that both lines get long.
    if (below(40) == 0) send_percent_ = 100 - send_percent_;
    const bool sending = below(100) < send_percent_;
    if (const int choice = below(100); choice < 75) {
      sending ? send(choice < 55) : receive(choice < 55);
    } else if (choice < 95) {
      sending ? cancel(senders_, send_line_, has_room())
              : cancel(receivers_, receive_line_, !values_.empty());
    } else {
      sending ? change_handles(senders_, may_disconnect)
              : change_handles(receivers_, may_disconnect);
    }
    EXPECT_EQ(woken_, expected_wakes_);
    woken_.clear();
    expected_wakes_.clear();
  }

 private:
  static constexpr int kPerSide = 6;
  static constexpr std::size_t kNoLimit = -1;
  static constexpr std::array<std::size_t, 5> kLimits{1, 2, 3, 7, kNoLimit};

  struct Line {
    int first_id;
    std::deque<int> waiting;
    std::set<int> chosen;
  };

  int below(std::size_t bound) { return static_cast<int>(random_() % bound); }
  bool has_room() const { return values_.size() < limit_; }

  void send(bool may_park) {
    if (senders_.empty()) return;
    const auto& sender = senders_[below(senders_.size())];
    const int id = send_line_.first_id + below(kPerSide);
    const int value = ++made_;
    const ChannelStatus expected = receivers_.empty() ? closed : has_room() ? ok : would_block;
    EXPECT_EQ(
        may_park ? sender.send_or_park(int{value}, waiters_[id]) : sender.try_send(int{value}),
        expected);

    if (may_park) attempted(send_line_, id, expected);
    if (expected == ok) {
      values_.push_back(value);
      wake_first(receive_line_);
    }
    EXPECT_EQ(sender.size(), values_.size());
  }

  void receive(bool may_park) {
    if (receivers_.empty()) return;
    const auto& receiver = receivers_[below(receivers_.size())];
    const int id = receive_line_.first_id + below(kPerSide);
    const ChannelStatus expected = !values_.empty() ? ok : senders_.empty() ? closed : would_block;
    std::optional value{-1};
    EXPECT_EQ(
        may_park ? receiver.receive_or_park(value, waiters_[id]) : receiver.try_receive(value),
        expected);
    EXPECT_EQ(value, expected == ok ? std::optional{values_.front()} : std::nullopt);

    if (may_park) attempted(receive_line_, id, expected);
    if (expected == ok) {
      values_.pop_front();
      wake_first(send_line_);
    }
  }

  template <class Handle>
  void cancel(const std::vector<Handle>& handles, Line& line, bool turn_is_there) {
    if (handles.empty()) return;
    const int id = line.first_id + below(kPerSide);
    EXPECT_EQ(handles.front().cancel(waiters_[id]), std::erase(line.waiting, id) > 0);
    if (line.chosen.erase(id) > 0 && turn_is_there) wake_first(line);
  }

  template <class Handle>
  void change_handles(std::vector<Handle>& handles, bool may_disconnect) {
    if (handles.empty()) return;
    if (!may_disconnect && (handles.size() == 1 || below(3) == 0)) {
      return handles.push_back(handles.front());
    }
    handles.pop_back();
    if (!handles.empty()) return;
    if (receivers_.empty()) values_.clear();
    for (Line* line : {&send_line_, &receive_line_}) {
      while (!line->waiting.empty()) wake_first(*line);
    }
  }

  static void attempted(Line& line, int id, ChannelStatus status) {
    std::erase(line.waiting, id);
    line.chosen.erase(id);
    if (status == would_block) line.waiting.push_back(id);
  }

  void wake_first(Line& line) {
    if (line.waiting.empty()) return;
    expected_wakes_.push_back(line.waiting.front());
    line.chosen.insert(line.waiting.front());
    line.waiting.pop_front();
  }

  std::mt19937 random_;
  int send_percent_ = 25;
  int made_ = 0;

  std::vector<int> woken_;
  std::array<WakeProbe, 2 * kPerSide> probes_;
  std::deque<Waiter> waiters_;
  std::vector<Sender<int>> senders_;
  std::vector<Receiver<int>> receivers_;

  std::size_t limit_;
  std::deque<int> values_;
  Line send_line_{.first_id = 0};
  Line receive_line_{.first_id = kPerSide};
  std::vector<int> expected_wakes_;
};

TEST(ChannelModel, AgreesOverAMillionOperations) {
  constexpr int kSteps = 2200;
  constexpr int kConnectedSteps = 2000;
  for (unsigned seed = 0; seed < 500; ++seed) {
    ChannelModel model{seed};
    for (int step = 0; step < kSteps; ++step) {
      model.step(step >= kConnectedSteps);
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
  }
}

}  // namespace
}  // namespace gyre::testing
