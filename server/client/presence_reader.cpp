#include "server/client/presence_reader.hpp"

#include <utility>
#include <vector>

#include "server/client/reply_size.hpp"
#include "server/client/settings.hpp"
#include "server/hub/presence_scan.hpp"

namespace gyre {

// One read of a channel's presence, and the requests that share it.
struct PresenceReader::Round {
  std::shared_ptr<const Settings> settings;
  std::vector<Task> waiters;
  std::map<proto::Format, proto::PresenceEncoder> encoders;  // One for each format in use.
  std::map<proto::Format, Packet> lists;
  CommandResult result = Done{};
};

// Runs the rounds of one channel, and removes itself when there are no more.
class PresenceReader::ChannelRounds {
 public:
  ChannelRounds(PresenceReader& owner, std::string_view channel)
      : owner_{owner}, channel_{channel} {}

  // Returns a round that has not begun to read yet.
  std::shared_ptr<Round> next_round() {
    if (next_) return next_;
    if (!running_.running()) owner_.loop_.enqueue(Work::query, timer_);
    return next_ = std::make_shared<Round>();
  }

 private:
  void on_timer() {
    if (!next_) {
      owner_.rounds_.erase(owner_.rounds_.find(channel_));
      return;
    }
    running_ = run(std::exchange(next_, nullptr));
  }

  Async<> run(std::shared_ptr<Round> round) {
    Loop& loop = owner_.loop_;
    round->result = co_await read(*round);
    if (round->result) finish_lists(*round);
    round->encoders.clear();
    for (const Task& resume : round->waiters) {
      co_await MaybeYield{loop, Work::query};
      resume();
    }
    *round = {};

    if (next_ || cached_.empty()) {
      loop.enqueue(Work::query, timer_);
    } else {
      loop.schedule(timer_, kCacheTime);
    }
    co_return Done{};
  }

  Async<CommandResult> read(Round& round) {
    EngineResult<Permit> permit = Permit{};
    std::size_t bytes = 0;
    for (PresenceScan scan{owner_.channels_, owner_.loop_, channel_}; !scan.done();) {
      const auto page = co_await scan.next();
      if (!page) co_return to_command_error(page.error());
      if (!scan.done() && !*permit) permit = co_await owner_.history_.admit_combined_reply();
      if (!permit) co_return to_command_error(permit.error());

      for (const auto& client : page->clients) {
        co_await MaybeYield{owner_.loop_, Work::query};
        bytes += reply_bytes(*client);
        if (auto error = check_size(round.settings->rules, bytes)) co_return *error;
        for (auto& [format, encoder] : round.encoders) encoder.add(*client);
      }
    }
    co_return Done{};
  }

  void finish_lists(Round& round) {
    for (auto& [format, encoder] : round.encoders) {
      const std::string bytes = std::move(encoder).finish();
      Packet& list = cached_[format];
      if (!list || list.bytes() != bytes) list = Packet::messages(bytes);
      round.lists[format] = list;
      if (!list.is_large()) cached_.erase(format);
    }
  }

  PresenceReader& owner_;
  const std::string channel_;
  std::shared_ptr<Round> next_;
  std::map<proto::Format, Packet> cached_;
  // Pending whenever no round is running.
  Timer timer_{Waker::to<&ChannelRounds::on_timer>(*this)};
  Async<> running_;
};

PresenceReader::PresenceReader(Loop& loop, const ChannelService& channels, HistoryReader& history)
    : loop_{loop}, channels_{channels}, history_{history} {}

PresenceReader::~PresenceReader() = default;

Async<Expected<Packet, CommandError>> PresenceReader::reply(
    std::string_view channel, proto::Format format, std::uint32_t id,
    std::shared_ptr<const Settings> settings) {
  std::unique_ptr<ChannelRounds>& rounds = rounds_[std::string{channel}];
  if (!rounds) rounds = std::make_unique<ChannelRounds>(*this, channel);
  const std::shared_ptr<Round> round = rounds->next_round();
  round->settings = std::move(settings);
  round->encoders.try_emplace(format, format);
  Future<Done> turn{loop_};
  round->waiters.push_back(turn.resumer());
  co_await turn;

  if (!round->result) co_return round->result.error();
  const Packet& list = round->lists.at(format);
  co_return Packet::with_prefix(proto::PresenceEncoder::prefix(format, id, list.bytes().size()),
                                list);
}

}  // namespace gyre
