#include "server/events/memory_occupancy.hpp"

#include <algorithm>
#include <utility>

namespace gyre::events {
namespace {

SubjectKind kind_of(std::string_view subject) { return static_cast<SubjectKind>(subject.front()); }

std::size_t bytes_for(std::string_view author, std::string_view text) {
  return sizeof(OccupancyEvent) + author.size() + text.size();
}

}  // namespace

void MemoryOccupancy::report(const Rules& rules, const Report& report,
                             EngineCompletion<Receipt> done) {
  catch_up_with_clock();
  if (std::exchange(author_, report.holder).empty()) push(OccupancyEvent::Kind::reset, {});
  const bool made_room = clear_delivered(report.delivered);

  Receipt receipt;
  const std::uint64_t losses_before = unreported_losses_ += report.lost;
  for (const Change& change : report.changes) apply(rules, change);
  receipt.has_more_work =
      end_grace_periods(rules, report.closing ? TimePoint::max() : clock_.now());
  receipt.dropped = unreported_losses_ - losses_before;
  if (unreported_losses_ > 0 && (made_room || outbox_.empty())) {
    push(OccupancyEvent::Kind::overflow, std::to_string(std::exchange(unreported_losses_, 0)));
  }

  receipt.version = version_;
  receipt.oldest = outbox_.empty() ? version_ + 1 : outbox_.front().version;
  receipt.outbox_size = outbox_.size();
  if (report.wants_events) {
    const auto count = static_cast<std::ptrdiff_t>(std::min(outbox_.size(), kMaxEvents));
    receipt.events.assign(outbox_.begin(), outbox_.begin() + count);
  }
  done(std::move(receipt));
}

void MemoryOccupancy::list(SubjectKind kind, std::int64_t cursor, std::size_t limit,
                           EngineCompletion<Page> done) {
  catch_up_with_clock();
  Page page{.version = version_};
  const ByVersion& all = present(kind);
  auto entry = all.upper_bound(cursor);
  for (; entry != all.end() && page.names.size() < limit; ++entry) {
    page.names.emplace_back(entry->second);
    page.next = entry->first;
  }
  if (entry == all.end()) page.next = 0;
  done(std::move(page));
}

void MemoryOccupancy::catch_up_with_clock() {
  version_ = std::max(version_, clock_.unix_millis() * 1000);
}

bool MemoryOccupancy::clear_delivered(std::int64_t version) {
  const std::size_t before = outbox_.size();
  for (; !outbox_.empty() && outbox_.front().version <= version; outbox_.pop_front()) {
    outbox_bytes_ -= bytes_for(outbox_.front().author, outbox_.front().text);
  }
  return outbox_.size() < before;
}

void MemoryOccupancy::apply(const Rules& rules, const Change& change) {
  if (!change.arrived && !change.held && !subjects_.contains(change.subject)) return;
  const auto [entry, is_new] = subjects_.try_emplace(change.subject);
  const std::string_view subject = entry->first;
  Presence& presence = entry->second;
  if (is_new) {
    const bool is_user = kind_of(subject) == SubjectKind::user;
    record_change(rules, is_user ? OccupancyEvent::Kind::online : OccupancyEvent::Kind::occupied,
                  subject.substr(1));
    presence.since = version_;
    present(kind_of(subject)).emplace(version_, subject.substr(1));
  }
  if (const auto grace = std::exchange(presence.grace, std::nullopt)) grace_periods_.erase(*grace);
  if (!change.held) {
    presence.grace =
        grace_periods_.insert(grace_periods_.end(), {subject, clock_.now() + rules.grace});
  }
}

// Returns true if more are due than one call may end.
bool MemoryOccupancy::end_grace_periods(const Rules& rules, TimePoint deadline) {
  for (std::size_t ended = 0; !grace_periods_.empty() && grace_periods_.front().end <= deadline;
       ++ended) {
    if (ended == kMaxChanges) return true;
    const std::string subject{grace_periods_.front().subject};
    const bool is_user = kind_of(subject) == SubjectKind::user;
    record_change(rules, is_user ? OccupancyEvent::Kind::offline : OccupancyEvent::Kind::vacated,
                  subject.substr(1));
    grace_periods_.pop_front();
    present(kind_of(subject)).erase(subjects_.at(subject).since);
    subjects_.erase(subject);
  }
  return false;
}

// Uses up a version even if no event is queued.
void MemoryOccupancy::record_change(const Rules& rules, OccupancyEvent::Kind kind,
                                    std::string_view name) {
  const bool wanted = rules.wanted.find(static_cast<char>(kind)) != std::string::npos;
  if (wanted && outbox_bytes_ + bytes_for(author_, name) <= rules.max_outbox_bytes) {
    return push(kind, name);
  }
  ++version_;
  if (wanted) ++unreported_losses_;
}

void MemoryOccupancy::push(OccupancyEvent::Kind kind, std::string_view text) {
  outbox_.push_back({kind, ++version_, clock_.unix_millis(), author_, std::string{text}});
  outbox_bytes_ += bytes_for(author_, text);
}

}  // namespace gyre::events
