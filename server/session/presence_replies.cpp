#include "server/session/presence_replies.hpp"

#include <utility>
#include <vector>

#include "server/hub/presence_scan.hpp"
#include "server/session/reply_size.hpp"
#include "server/session/settings.hpp"

namespace gyre {

// One read, and those who share it.
struct PresenceReplies::Round {
  std::shared_ptr<const Settings> settings;
  std::vector<Task> askers;
  std::map<proto::Format, proto::PresenceEncoder> encoders;  // For the formats that they speak.
  std::map<proto::Format, Packet> lists;
  Verdict failure;
};

// Runs the rounds of one channel, and removes itself when there are no more.
class PresenceReplies::Reader {
 public:
  Reader(PresenceReplies& owner, std::string_view channel) : owner_{owner}, channel_{channel} {}

  // The round has not begun to read when this returns.
  std::shared_ptr<Round> next_round() {
    if (next_) return next_;
    if (!running_.running()) owner_.loop_.enqueue(Work::query, timer_);
    return next_ = std::make_shared<Round>();
  }

 private:
  void on_timer() {
    if (!next_) {
      owner_.readers_.erase(owner_.readers_.find(channel_));
      return;
    }
    running_ = run(std::exchange(next_, nullptr));
  }

  Async<> run(std::shared_ptr<Round> round) {
    Loop& loop = owner_.loop_;
    round->failure = co_await read(*round);
    if (!round->failure) finish_lists(*round);
    round->encoders.clear();
    for (const Task& resume : round->askers) {
      co_await MaybeYield{loop, Work::query};
      resume();
    }
    *round = {};

    if (next_ || kept_.empty()) {
      loop.enqueue(Work::query, timer_);
    } else {
      loop.schedule(timer_, kKeepTime);
    }
    co_return Done{};
  }

  Async<Verdict> read(Round& round) {
    EngineResult<Permit> permit = Permit{};
    std::size_t bytes = 0;
    for (PresenceScan scan{owner_.channels_, owner_.loop_, channel_}; !scan.done();) {
      const auto page = co_await scan.next();
      if (!page) co_return failure_of(page.error());
      if (!scan.done() && !*permit) permit = co_await owner_.reads_.admit_long_reply();
      if (!permit) co_return failure_of(permit.error());

      for (const auto& client : page->clients) {
        co_await MaybeYield{owner_.loop_, Work::query};
        bytes += reply_bytes(*client);
        if (Verdict too_large = check_size(round.settings->rules, bytes)) co_return too_large;
        for (auto& [format, encoder] : round.encoders) encoder.add(*client);
      }
    }
    co_return std::nullopt;
  }

  void finish_lists(Round& round) {
    for (auto& [format, encoder] : round.encoders) {
      const std::string bytes = std::move(encoder).finish();
      Packet& list = kept_[format];
      if (!list || list.bytes() != bytes) list = Packet::messages(bytes);
      round.lists[format] = list;
      if (!list.is_large()) kept_.erase(format);
    }
  }

  PresenceReplies& owner_;
  const std::string channel_;
  std::shared_ptr<Round> next_;
  std::map<proto::Format, Packet> kept_;
  Timer timer_{Waker::to<&Reader::on_timer>(*this)};  // Pending whenever no round is running.
  Async<> running_;
};

PresenceReplies::PresenceReplies(Loop& loop, const ChannelService& channels, HistoryReads& reads)
    : loop_{loop}, channels_{channels}, reads_{reads} {}

PresenceReplies::~PresenceReplies() = default;

Async<Expected<Packet, Failure>> PresenceReplies::reply(std::string_view channel,
                                                        proto::Format format, std::uint32_t id,
                                                        std::shared_ptr<const Settings> settings) {
  std::unique_ptr<Reader>& reader = readers_[std::string{channel}];
  if (!reader) reader = std::make_unique<Reader>(*this, channel);
  const std::shared_ptr<Round> round = reader->next_round();
  round->settings = std::move(settings);
  round->encoders.try_emplace(format, format);
  Future<Done> turn{loop_};
  round->askers.push_back(turn.resumer());
  co_await turn;

  if (round->failure) co_return *round->failure;
  const Packet& list = round->lists.at(format);
  co_return Packet::with_prefix(proto::PresenceEncoder::prefix(format, id, list.bytes().size()),
                                list);
}

}  // namespace gyre
