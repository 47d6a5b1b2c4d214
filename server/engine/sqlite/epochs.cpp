#include "server/engine/sqlite/epochs.hpp"

#include <charconv>

#include <boost/crc.hpp>

namespace gyre::sqlite {
namespace {

// An epoch contains the stream's id plus this, so another channel's epoch decodes to no valid id.
std::int64_t epoch_base(std::string_view channel) {
  boost::crc_32_type crc;
  crc.process_bytes(channel.data(), channel.size());
  return crc.checksum();
}

}  // namespace

void Epochs::record_run() {
  add_run_.run(run_, tag_, last_stream_);
  delete_runs_.run(run_ - kMaxRuns);
}

Epochs::NewStream Epochs::add_stream(std::string_view channel) {
  set_last_stream_.run(++last_stream_, run_);
  return {last_stream_, tag_ + std::to_string(epoch_base(channel) + last_stream_)};
}

void Epochs::on_stream_dropped(std::int64_t stream) { set_last_forgotten_.run(stream, run_); }

// A later run's tag may follow the number. If the file does not know that run, it is an older copy.
bool Epochs::has_lost_nothing_since(std::string_view channel, std::string_view epoch) {
  if (epoch.size() <= tag_.size()) return false;
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(epoch.begin() + tag_.size(), epoch.end(), number);
  if (error != std::errc{} || number < 0) return false;
  const std::int64_t stream = number - epoch_base(channel);
  const std::string_view later_tag{end, epoch.end()};
  return find_intact_run_.query(epoch.substr(0, tag_.size()), stream).next() &&
         (later_tag.empty() || find_run_.query(later_tag).next());
}

std::string Epochs::current(std::string_view first_epoch, std::int64_t first_run) const {
  std::string epoch{first_epoch};
  if (first_run != run_) epoch += tag_;
  return epoch;
}

void Epochs::add_boundary(std::int64_t stream, std::uint64_t top) {
  add_boundary_.run(stream, run_, top);

  std::int64_t oldest_run = 0;
  std::uint64_t oldest_top = 0;
  {
    auto summary = count_boundaries_.query(stream);
    if (!summary.next() || summary.integer(0) <= kMaxBoundaries) return;
    oldest_run = summary.integer(1);
    oldest_top = summary.unsigned_integer(2);
  }
  delete_boundaries_.run(stream, oldest_run);
  lower_boundary_.run(stream, oldest_top);
}

void Epochs::delete_boundaries(std::int64_t stream) { delete_boundaries_.run(stream, run_); }

std::optional<std::uint64_t> Epochs::last_shared_offset(std::string_view epoch, std::int64_t stream,
                                                        std::string_view first_epoch,
                                                        std::uint64_t top) {
  if (!epoch.starts_with(first_epoch)) return std::nullopt;
  // The first epoch has no tag, and comes before all of the stream's boundaries.
  std::int64_t run = 0;
  if (const std::string_view tag = epoch.substr(first_epoch.size()); !tag.empty()) {
    auto found = find_run_.query(tag);
    if (!found.next()) return std::nullopt;
    run = found.integer(0);
  }
  auto boundary = next_boundary_.query(stream, run);
  return boundary.next() ? boundary.unsigned_integer(0) : top;
}

}  // namespace gyre::sqlite
