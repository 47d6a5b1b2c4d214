#include "server/engine/sqlite/streams.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <limits>
#include <utility>

#include "server/engine/event_codec.hpp"

namespace gyre::sqlite {
namespace {

// A stream may outlive its meta TTL by a sixteenth, so that few reads have to write. For the same
// reason, an empty stream is renewed only when half of its TTL has passed.
constexpr int kSlackDivisor = 16;

// A transaction deletes up to this many more rows than it adds to a stream. The sweep does the
// rest.
constexpr std::int64_t kExtraRowsToDelete = 16;

constexpr std::size_t kMaxRecentStreams = 4096;

}  // namespace

AppendResult Streams::publish(std::string_view channel, std::string_view entry,
                              std::uint64_t version, const PublishOptions& options) {
  using enum Suppression;
  const std::string& key = options.idempotency_key;
  if (!key.empty()) {
    if (auto first = find_key_.query(channel, key, transaction_.now_ms); first.next()) {
      return {repeated_key, {first.unsigned_integer(0), std::string{first.bytes(1)}}};
    }
  }
  Stream& stream = find_or_create(channel);
  if (stream.version.supersedes(version, options.version_epoch)) return {old_version, stream.top};
  transaction_.require_writable();

  std::uint64_t& top = stream.top.offset;
  if (std::exchange(stream.last_run, epochs_.run()) != epochs_.run()) {
    epochs_.add_boundary(stream.id, top);
  }
  SharedPublication previous;
  if (options.delta && stream.trimmed < top) {
    const auto newest = fetch(stream, {top - 1, top}, 0).publications;
    if (!newest.empty()) previous = newest.front();
  }
  add_publication_.run(stream.id, ++top, entry);
  if (!key.empty()) {
    add_key_.run(channel, key, stream.top.epoch, top, after(options.idempotency_ttl));
  }

  stream.trimmed = top - std::min<std::uint64_t>(top - stream.trimmed, options.retention.size);
  stream.version.advance(version, options.version_epoch);
  stream.publications_expire_at = after(options.retention.ttl);
  keep_alive(stream, options.retention.meta_ttl);
  stream.changed = true;
  ++stream.appended;
  stream.appended_bytes += std::ssize(entry);
  return {std::nullopt, stream.top, std::move(previous)};
}

EngineResult<HistoryPage> Streams::read(std::string_view channel, const HistoryQuery& query) {
  Stream& stream = find_or_create(channel);
  if (transaction_.writable) keep_alive(stream, query.meta_ttl);

  const bool continues = continues_earlier_epoch(channel, stream, query);
  const OffsetRange range = select_offsets(
      query, {.top = stream.top, .continues_earlier_epoch = continues}, stream.trimmed);
  HistoryPage page = fetch(stream, range, query.max_bytes);
  page.continues_earlier_epoch = continues;
  if (!page.gave_up_at_bytes && page.publications.size() != range.size()) {
    return EngineError{"an entry of the history on disk is damaged or missing"};
  }
  if (query.reverse) std::ranges::reverse(page.publications);
  return page;
}

bool Streams::continues_earlier_epoch(std::string_view channel, const Stream& stream,
                                      const HistoryQuery& query) {
  const auto& position = query.since ? query.since : query.compare_with;
  if (!position || position->epoch == stream.top.epoch) return false;
  const std::optional<std::uint64_t> shared =
      epochs_.last_shared_offset(position->epoch, stream.id, stream.first_epoch, stream.top.offset);
  if (!shared) {
    return reads_from_start_of_other_stream(query, stream.top) &&
           epochs_.has_lost_nothing_since(channel, position->epoch);
  }
  // A reverse read starts just below `since`.
  const bool backwards = query.since && query.reverse;
  return position->offset <= *shared + (backwards ? 1 : 0);
}

void Streams::remove_publications(std::string_view channel) {
  Stream* stream = find(channel);
  if (stream == nullptr) return;
  transaction_.require_writable();
  stream->trimmed = stream->top.offset;
  stream->publications_expire_at = 0;
  stream->changed = true;
}

void Streams::flush() {
  // The streams share one budget of bytes, to which each adds as many as it has appended.
  DeleteBudget budget;
  for (auto& [channel, stream] : in_use_) {
    if (!stream.changed) continue;
    budget.rows = stream.appended + kExtraRowsToDelete;
    budget.bytes += stream.appended_bytes;
    delete_trimmed(stream, budget);
    save(stream);
    if (const auto due = next_due(stream); due < stream.due) {
      stream.due = due;
      schedule_stream_.run(due, stream.id);
    }
  }
}

void Streams::on_commit() {
  for (auto& [channel, stream] : in_use_) {
    stream.changed = false;
    stream.appended = 0;
    stream.appended_bytes = 0;
    if (!stream.decoded.empty()) stream.decoded = decltype(stream.decoded){};
  }
  if (recent_.size() + in_use_.size() > kMaxRecentStreams) recent_.clear();
  recent_.merge(in_use_);
}

bool Streams::sweep(DeleteBudget budget, const IsInUse& is_in_use) {
  recent_.clear();
  const bool more_keys = expired_keys_.sweep(transaction_.now_ms, budget);
  while (!budget.is_spent()) {
    Stream stream;
    if (auto due = due_streams_.query(transaction_.now_ms); due.next()) {
      stream = stream_from_row(due);
      if (stream.top.offset == 0 && stream.expires_at <= transaction_.now_ms &&
          is_in_use(due.bytes(12), stream.last_run != epochs_.run())) {
        stream.expires_at = after(kEmptyStreamTtl);
      }
    } else {
      return more_keys;
    }
    delete_trimmed(stream, budget);
    budget.spend_row(std::ssize(stream.version.epoch));
    if (stream.expires_at <= transaction_.now_ms && stream.swept == stream.top.offset) {
      delete_stream_.run(stream.id);
      if (stream.top.offset > 0) epochs_.on_stream_dropped(stream.id);
      epochs_.delete_boundaries(stream.id);
    } else {
      save(stream);
      schedule_stream_.run(next_due(stream), stream.id);
    }
  }
  return true;
}

std::string Streams::select_streams(std::string_view condition) {
  return "SELECT id, epoch, top, trimmed, swept, version, version_epoch, publications_end, ends, "
         "due, first_run, last_run, channel FROM streams WHERE " +
         std::string{condition};
}

Streams::Stream Streams::stream_from_row(const Statement::Rows& row) const {
  Stream stream{.id = row.integer(0),
                .first_epoch = std::string{row.bytes(1)},
                .last_run = row.integer(11),
                .top = {row.unsigned_integer(2), epochs_.current(row.bytes(1), row.integer(10))},
                .trimmed = row.unsigned_integer(3),
                .swept = row.unsigned_integer(4),
                .version = {row.unsigned_integer(5), std::string{row.bytes(6)}},
                .publications_expire_at = row.integer(7),
                .expires_at = row.integer(8),
                .due = row.integer(9)};
  if (stream.swept > stream.trimmed || stream.trimmed > stream.top.offset ||
      stream.expires_at < stream.publications_expire_at) {
    throw Error{"stream " + std::to_string(stream.id) + " of the history on disk is damaged"};
  }
  expire_publications(stream);
  return stream;
}

// The sweep may not have reached this stream yet.
void Streams::expire_publications(Stream& stream) const {
  if (stream.publications_expire_at <= transaction_.now_ms) stream.trimmed = stream.top.offset;
}

Streams::Stream* Streams::find(std::string_view channel) {
  if (const auto found = in_use_.find(channel); found != in_use_.end()) return &found->second;
  if (const auto found = recent_.find(channel); found != recent_.end()) {
    auto node = recent_.extract(found);
    if (node.mapped().has_expired(transaction_.now_ms)) return nullptr;
    expire_publications(node.mapped());
    return &in_use_.insert(std::move(node)).position->second;
  }
  auto row = find_stream_.query(channel, transaction_.now_ms);
  return row.next() ? &in_use_.emplace(channel, stream_from_row(row)).first->second : nullptr;
}

// A new stream is written even for a read, so that its epoch is on disk before anyone learns it.
Streams::Stream& Streams::find_or_create(std::string_view channel) {
  if (Stream* stream = find(channel)) return *stream;
  transaction_.require_writable();
  // An expired stream gives up the channel's name, and stays until the sweep deletes it.
  std::int64_t retired = 0;
  for (auto rows = retire_stream_.query(channel); rows.next();) retired = rows.integer(0);
  if (retired != 0) epochs_.on_stream_dropped(retired);

  const auto [id, epoch] = epochs_.add_stream(channel);
  const std::int64_t run = epochs_.run();
  Stream stream{.id = id,
                .first_epoch = epoch,
                .last_run = run,
                .top = {.epoch = epoch},
                .due = std::numeric_limits<std::int64_t>::max(),
                .changed = true};
  add_stream_.run(id, channel, epoch, stream.due, run, run);
  return in_use_.emplace(channel, std::move(stream)).first->second;
}

void Streams::keep_alive(Stream& stream, std::chrono::seconds meta_ttl) const {
  const bool is_empty = stream.top.offset == 0;
  const std::int64_t wanted =
      after(is_empty ? empty_stream_ttl(meta_ttl) : meta_ttl_or_default(meta_ttl));
  const std::int64_t ttl_ms = wanted - transaction_.now_ms;
  const std::int64_t earliest =
      is_empty ? wanted - ttl_ms / 2 : std::max(wanted, stream.publications_expire_at);
  const std::int64_t latest = is_empty ? wanted : earliest + ttl_ms / kSlackDivisor;
  if (earliest <= stream.expires_at && stream.expires_at <= latest) return;
  stream.expires_at = latest;
  stream.changed = true;
}

// Skips entries that cannot be decoded.
HistoryPage Streams::fetch(Stream& stream, OffsetRange range, std::size_t max_bytes) {
  HistoryPage page{.top = stream.top};
  if (range.size() == 0) return page;
  std::size_t bytes = 0;
  for (auto rows = read_publications_.query(stream.id, range.after, range.through); rows.next();) {
    SharedPublication& known = stream.decoded[rows.unsigned_integer(0)];
    if (!known) known = decode_entry(rows.bytes(1), {rows.unsigned_integer(0), stream.top.epoch});
    if (!known) continue;
    page.publications.push_back(known);
    bytes += known->payload_bytes();
    if (max_bytes > 0 && bytes > max_bytes) return {.top = stream.top, .gave_up_at_bytes = bytes};
  }
  return page;
}

// Deletes row by row, because there is usually just one, and a range costs SQLite a second pass.
void Streams::delete_trimmed(Stream& stream, DeleteBudget& budget) {
  while (stream.swept < stream.trimmed && !budget.is_spent()) {
    ++stream.swept;
    {
      auto size = measure_publication_.query(stream.id, stream.swept);
      budget.spend_row(size.next() ? size.integer(0) : 0);
    }
    delete_publication_.run(stream.id, stream.swept);
  }
}

void Streams::save(const Stream& stream) {
  save_stream_.run(stream.top.offset, stream.trimmed, stream.swept, stream.version.number,
                   stream.version.epoch, stream.publications_expire_at, stream.expires_at,
                   stream.last_run, stream.id);
}

std::int64_t Streams::next_due(const Stream& stream) const {
  if (stream.swept < stream.trimmed) return transaction_.now_ms;
  return stream.trimmed < stream.top.offset ? stream.publications_expire_at : stream.expires_at;
}

std::int64_t Streams::after(std::chrono::seconds ttl) const {
  return transaction_.after(capped_ttl(ttl));
}

}  // namespace gyre::sqlite
