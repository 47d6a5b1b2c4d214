// Crowds in one channel: joins and leaves, presence, and resubscribing.

#include <algorithm>
#include <numeric>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include <boost/dynamic_bitset.hpp>
#include <fmt/core.h>

#include "bench/load/crowd/crowd_run.hpp"
#include "bench/load/crowd/crowds.hpp"

namespace gyre::load {
namespace {

/// A set of clients, by their numbers.
using Users = boost::dynamic_bitset<>;

/// Adds the user whose name `text` starts with, and returns that user's number.
std::size_t add_user(Users& users, std::string_view text) {
  const std::size_t user = leading_number(text);
  if (user >= users.size() || users.test_set(user)) {
    throw CheckFailure{"a member was told of an unknown user, or twice of one: " + quote(text)};
  }
  return user;
}

/// Connected clients that record the joins and leaves of one channel. A member that the server
/// closes or unsubscribes knows that it has missed some, so it is counted and no longer checked.
class Room {
 public:
  Room(CrowdRun& run, std::size_t size)
      : run_{run},
        channel_{run.channel("room")},
        join_opening_{opening(R"("join":{"info":{"user":")")},
        leave_opening_{opening(R"("leave":{"info":{"user":")")},
        publication_opening_{opening(R"("pub":)")},
        clients_{run.connect(size)},
        members_(size, Member{.leaves = Users{size}}),
        predecessors_(size + 1),
        cut_off_{size} {
    for (std::size_t index = 0; index < size; ++index) {
      clients_[index].on_message = [this, index](auto message) { return receive(index, message); };
      clients_[index].on_closed = [this, index](const std::string& /*reason*/) {
        cut_off_.set(index);
        stop_waiting_for(members_[index]);
      };
    }
  }

  std::size_t size() const { return members_.size(); }
  std::size_t cut_off() const { return cut_off_.count(); }

  /// Makes the next `count` clients subscribe.
  void subscribe(std::size_t count) {
    const std::string command = fmt::format(R"("subscribe":{{"channel":"{}"}})", channel_);
    for (const std::size_t end = std::min(subscribed_ + count, size()); subscribed_ < end;) {
      start_waiting_for(subscribed_);
      clients_[subscribed_++].command(command);
    }
  }

  /// Once each member has its own join, all of them are ahead of any new publication.
  void wait_for_joins() {
    wait_for_members("each member's own join");
    predecessors_.back().reset();
    for (std::size_t index = 0; index < subscribed_; ++index) start_waiting_for(index);
    expect_success(run_.call("publish", fmt::format(R"({{"channel":"{}","data":0}})", channel_)));
    wait_for_members("the publication that follows the joins");
  }

  /// Resets the connection of every member with an odd number.
  void drop_half() {
    for (std::size_t index = 0; index < size(); ++index) {
      drops(index) ? clients_[index].close() : start_waiting_for(index);
    }
  }

  void wait_for_leaves() { wait_for_members("every leave to reach every member"); }

 private:
  struct Member {
    std::optional<std::size_t> last_join;
    Users leaves;
    std::size_t drops_seen = 0;
    bool awaited = false;
  };

  static bool drops(std::size_t index) { return index % 2 == 1; }

  std::string opening(std::string_view rest) const {
    return fmt::format(R"({{"push":{{"channel":"{}",{})", channel_, rest);
  }

  /// There are tens of millions of these messages, so they are matched and not decoded.
  bool receive(std::size_t index, std::string_view message) {
    Member& member = members_[index];
    bool complete = false;
    if (message.starts_with(join_opening_)) {
      const std::size_t user = leading_number(message.substr(join_opening_.size()));
      if (user >= size()) throw CheckFailure{"an unknown user joined: " + quote(message)};
      check_predecessor(std::exchange(member.last_join, user), user);
      complete = user == index;
    } else if (message.starts_with(leave_opening_)) {
      const std::size_t user = add_user(member.leaves, message.substr(leave_opening_.size()));
      complete = drops(user) && ++member.drops_seen == size() / 2;
    } else if (message.starts_with(publication_opening_)) {
      check_predecessor(std::exchange(member.last_join, std::nullopt), size());
      complete = true;
    } else {
      return false;
    }
    if (complete) stop_waiting_for(member);
    return true;
  }

  /// On one loop all members get the joins in one order, so they must agree on what precedes each.
  /// Whoever misses a join disagrees with the member whose own join that was.
  void check_predecessor(std::optional<std::size_t> join, std::size_t next) {
    if (!join) return;
    std::optional<std::size_t>& agreed = predecessors_[next];
    if (!agreed) agreed = join;
    if (agreed != join || join == next)
      throw CheckFailure{"a member missed a join, or got one twice"};
  }

  void start_waiting_for(std::size_t index) {
    if (cut_off_[index]) return;
    members_[index].awaited = true;
    ++awaited_;
  }

  void stop_waiting_for(Member& member) {
    if (std::exchange(member.awaited, false)) --awaited_;
  }

  void wait_for_members(std::string_view what) {
    run_.wait_for(what, [this] { return awaited_ == 0; });
  }

  CrowdRun& run_;
  std::string channel_;
  std::string join_opening_;
  std::string leave_opening_;
  std::string publication_opening_;
  std::deque<JsonClient> clients_;
  std::vector<Member> members_;
  // For each user, whose join came before theirs. The last entry is the publication's.
  std::vector<std::optional<std::size_t>> predecessors_;
  Users cut_off_;
  std::size_t subscribed_ = 0;
  std::size_t awaited_ = 0;
};

constexpr std::size_t room_size = 10'000;

}  // namespace

void join_room(CrowdRun& run) {
  Room room{run, run.scaled(room_size)};
  run.measure_at_once([&] { room.subscribe(room.size()); }, [&] { room.wait_for_joins(); });
  run.report("cut_off", static_cast<double>(room.cut_off()));
}

void leave_room(CrowdRun& run) {
  Room room{run, run.scaled(room_size)};
  constexpr std::size_t wave = 1000;
  for (std::size_t joined = 0; joined < room.size(); joined += wave) {
    room.subscribe(wave);
    room.wait_for_joins();
  }
  if (room.cut_off() > 0) throw CheckFailure{"members were cut off while the room filled"};

  run.measure_at_once([&] { room.drop_half(); }, [&] { room.wait_for_leaves(); });
  run.report("cut_off", static_cast<double>(room.cut_off()));
}

void resubscribe(CrowdRun& run, std::size_t channel_count) {
  constexpr std::size_t passes = 4;
  constexpr std::size_t at_once = 64;
  const std::vector channels = numbered_names(run.channel("room"), 0, channel_count);
  auto members = run.connect(run.scaled(15'000), [&](std::size_t index) {
    return std::vector{channels[index % channel_count]};
  });
  std::size_t sent = 0;
  std::size_t answered = 0;
  for (JsonClient& member : members) {
    member.on_message = [&](std::string_view message) {
      if (!JsonClient::is_reply(message)) return false;
      if (message.find(R"("subscribe")") != message.npos) ++answered;
      return true;
    };
  }
  // The order is random, because the first or the last of a list could be cheap to find by luck.
  std::vector<std::size_t> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::minstd_rand{std::random_device{}()});

  const std::size_t total = passes * members.size();
  const std::size_t window = std::min(at_once, members.size() / 2);
  run.measure([&] {
    run.wait_for("every member to subscribe again", [&] {
      while (sent < std::min(total, answered + window)) {
        const std::size_t index = order[sent++ % order.size()];
        const std::string& channel = channels[index % channel_count];
        members[index].command(fmt::format(R"("unsubscribe":{{"channel":"{}"}})", channel));
        members[index].command(fmt::format(R"("subscribe":{{"channel":"{}"}})", channel));
      }
      return answered == total;
    });
  });
  run.report("resubscribes", static_cast<double>(total));
}

void ask_for_presence(CrowdRun& run) {
  const std::string channel = run.channel("room");
  auto members = run.connect(run.scaled(2000), [&](std::size_t) { return std::vector{channel}; });
  std::size_t answered = 0;
  const auto receive = [&](std::string_view message) {
    if (!JsonClient::is_reply(message)) return false;
    constexpr std::string_view key = R"(user":")";
    Users listed{members.size()};
    for (std::size_t at = 0; (at = message.find(key, at)) != std::string_view::npos;) {
      at += key.size();
      add_user(listed, message.substr(at));
    }
    if (!listed.all()) throw CheckFailure{"a presence list lacks a member"};
    ++answered;
    return true;
  };

  const auto ask = [&] {
    for (JsonClient& member : members) {
      member.on_message = receive;
      member.command(fmt::format(R"("presence":{{"channel":"{}"}})", channel));
    }
  };
  run.measure_at_once(
      ask, [&] { run.wait_for("the presence lists", [&] { return answered == members.size(); }); });
}

}  // namespace gyre::load
