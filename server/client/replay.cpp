#include "server/client/replay.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "proto/server_sent_event.hpp"
#include "server/client/channel_readers.hpp"
#include "server/client/client.hpp"
#include "server/client/history_gap.hpp"
#include "server/client/registry.hpp"
#include "server/hub/live_channel.hpp"

namespace gyre {

Replay::Replay(Client& client, Subscription& subscription)
    : client_{client},
      subscription_{subscription},
      reader_{client.context().readers.history(client.loop())},
      unblocked_{client.loop()},
      max_page_bytes_{
          std::clamp<std::size_t>(client.writer().config().max_queue_bytes / 4, 1, kMaxPageBytes)} {
  client_.writer().add_paced_producer(unblocked_waker());
}

Replay::~Replay() { client_.writer().remove_paced_producer(unblocked_waker()); }

bool Replay::is_running() const { return subscription_.is_replaying() && !client_.closed(); }

Async<> Replay::run() {
  while (is_running()) {
    auto queueing = client_.subscriptions().take_replay_turn();
    const auto turn = co_await queueing;
    co_await wait_for_socket();
    auto admitting = reader_.admit_replay();
    const auto permit = co_await admitting;
    co_await MaybeYield{client_.loop(), Work::query};
    if (is_running()) co_await replay_next_page();
  }
  co_return Done{};
}

// The writer's timeout bounds this wait: it closes a client that takes nothing.
Async<> Replay::wait_for_socket() {
  constexpr std::chrono::minutes kLookAgainAfter{1};
  while (client_.writer().blocked() && is_running()) {
    co_await unblocked_.sleep_until(client_.loop().now() + kLookAgainAfter);
  }
  co_return Done{};
}

// Each publication is in this page or a later one, or else arrives after the read began and is
// held.
Async<> Replay::replay_next_page() {
  subscription_.hold_stream();
  auto read = co_await read_page();
  if (!is_running()) co_return Done{};
  if (!read) {
    client_.close(proto::disconnects::internal_server_error, read.error().message);
    co_return Done{};
  }

  co_await handle_gap(read->page);
  co_await send(read->page);
  if (!is_running()) co_return Done{};
  if (subscription_.position().offset == read->page.top.offset) {
    subscription_.go_live();
  } else {
    subscription_.drop_stream();
  }
  co_return Done{};
}

// For deltas, the publication that the client already has is read again, as the base of the next.
// Keeping it instead would hold memory while the client is slow.
Async<EngineResult<HistoryReader::Result>> Replay::read_page() {
  using Purpose = HistoryReader::Purpose;
  HistoryQuery query{.limit = page_limit_, .since = subscription_.position()};
  query.max_bytes = kMaxPageBytes;
  HistoryReader::Minimum minimum{1, max_read_bytes(client_.settings().rules)};
  const bool has_base = subscription_.gets_deltas() && query.since->offset > 0;
  if (has_base) {
    --query.since->offset;
    ++query.limit;
    ++minimum.publications;
  }
  return reader_.read_prefix({subscription_.channel(), subscription_.options()}, std::move(query),
                             minimum,
                             subscription_.gets_deltas() ? Purpose::deltas : Purpose::reply);
}

// Moves the position to where the page continues it, or else ends the subscription.
Async<> Replay::handle_gap(HistoryPage& page) {
  proto::StreamPosition since = subscription_.position();
  if (subscription_.is_cache() && !page.publications.empty()) {
    // A newer publication stands for those before it.
    since.offset = std::max(since.offset, page.publications.front()->offset - 1);
  }

  // These two concern the replay as a whole. Recovery has checked them, unless it goes on anyway.
  const bool is_unchecked = subscription_.survives_gaps() && !has_sent_;
  const std::int64_t limit = client_.settings().client.recovery_max_publication_limit;
  page.may_be_incomplete &= is_unchecked;
  auto gap = find_gap(page, since, is_unchecked ? history_limit(limit) : -1);

  if (!gap) {
    subscription_.skip_to({since.offset, page.top.epoch});
    co_return Done{};
  }

  subscription_.log_failed_recovery(since, gap->reason);
  if (!subscription_.survives_gaps()) {
    subscription_.fail(Subscriber::Fault::insufficient_state);
    co_return Done{};
  }
  // Such a client can take all of another epoch without a repeat.
  if (subscription_.has_had_nothing() && !page.continues(since)) gap->resume_after = 0;
  bool is_final = false;
  if (gap->resume_after == page.top.offset) is_final = co_await top_is_final(page.top);
  if (!is_running()) co_return Done{};
  subscription_.skip_to({gap->resume_after, page.top.epoch});
  subscription_.tell_gap(gap->reason, subscription_.position(), is_final);
  co_return Done{};
}

// A stream that skips its final publication would otherwise wait for it for ever. This reads one
// publication, under the permit of the page, which is empty.
Async<bool> Replay::top_is_final(proto::StreamPosition top) {
  const HistoryQuery newest{.limit = 1, .reverse = true};
  const ChannelRef channel{subscription_.channel(), subscription_.options()};
  auto reading = client_.context().channels.history(client_.loop(), channel, newest);
  const EngineResult<HistoryPage> page = co_await reading;
  co_return page && page->top == top && !page->publications.empty() &&
      proto::is_final(*page->publications.front());
}

Async<> Replay::send(const HistoryPage& page) {
  SharedPublication previous;
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (const SharedPublication& publication : page.publications) {
    const SharedPublication base = std::exchange(previous, publication);
    if (publication->offset <= subscription_.position().offset) continue;
    co_await MaybeYield{client_.loop(), Work::query};
    if (!is_running() || !may_send(*publication)) co_return Done{};

    bytes += deliver(publication, base);
    ++count;
    if (bytes >= max_page_bytes_) break;
  }
  if (count == 0) co_return Done{};

  has_sent_ = true;
  // The next read aims at half a page, so that little is read and then left over.
  page_limit_ = static_cast<int>(
      std::clamp<std::size_t>(count * max_page_bytes_ / (2 * bytes), 1, kMaxPagePublications));
  subscription_.flush_batch();
  client_.writer().flush();
  co_return Done{};
}

// Returns roughly how many bytes it takes.
std::size_t Replay::deliver(const SharedPublication& publication, const SharedPublication& base) {
  Delivery delivery{{.channel = subscription_.channel(),
                     .publication = publication,
                     .epoch = subscription_.position().epoch,
                     .previous = base}};
  delivery.channel_id = subscription_.live_channel().id;
  subscription_.replay(delivery);
  return delivery.wire_bytes();
}

// Ends the subscription before a publication that would cut the client off again.
bool Replay::may_send(const proto::Publication& publication) {
  if (!is_too_large_for_reply(publication) || subscription_.survives_gaps()) return true;
  SizeLimitedClients& limited = client_.context().clients.size_limited();
  const std::string& app = client_.identity().app_name();
  const TimePoint now = client_.loop().now();
  if (!limited.contains(client_.user(), app, now)) {
    client_.outbox().note_large_recovery();
    return true;
  }
  limited.add(client_.user(), app, now, subscription_.channel());
  subscription_.log_failed_recovery(subscription_.position(), SizeLimitedClients::kReason);
  subscription_.fail(Subscriber::Fault::insufficient_state);
  return false;
}

}  // namespace gyre
