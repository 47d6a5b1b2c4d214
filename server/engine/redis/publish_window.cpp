#include "server/engine/redis/publish_window.hpp"

#include <algorithm>

namespace gyre::redis {

bool PublishWindow::is_open(TimePoint now) {
  if (published_ + reserved_ < limit_) return true;
  std::erase_if(readers_, [&](const auto& entry) {
    const Reader& reader = entry.second;
    return reader.position < last_marker_ && now - reader.waited_for_since >= kReaderTimeout;
  });
  update_limit();
  return published_ + reserved_ < limit_;
}

std::optional<std::uint64_t> PublishWindow::on_published(std::size_t bytes, TimePoint now) {
  published_ += bytes;
  if (published_ - last_marker_ < kMarkerBytes) return std::nullopt;
  for (auto& [id, reader] : readers_) {
    if (reader.position >= last_marker_) reader.waited_for_since = now;
  }
  last_marker_ = published_;
  return last_marker_;
}

void PublishWindow::on_receipt(std::string_view reader, std::uint64_t position, TimePoint now) {
  Reader& known = readers_[std::string{reader}];
  known = {std::max(known.position, std::min(position, published_)), now};
  update_limit();
}

void PublishWindow::forget_reader(std::string_view reader) {
  readers_.erase(std::string{reader});
  update_limit();
}

void PublishWindow::keep_readers(const std::vector<std::string>& nodes, TimePoint now) {
  std::erase_if(readers_, [&](const auto& entry) {
    return now - entry.second.waited_for_since >= kReaderTimeout &&
           std::ranges::find(nodes, entry.first) == nodes.end();
  });
  update_limit();
}

// A share spans at least two markers, so a closed window always has a receipt or a reply to wait
// for.
void PublishWindow::update_limit() {
  limit_ = UINT64_MAX;
  for (const auto& [id, reader] : readers_) {
    const std::uint64_t share = std::max(kSharedBytes / readers_.size(), 2 * kMarkerBytes);
    limit_ = std::min(limit_, reader.position + share);
  }
}

}  // namespace gyre::redis
