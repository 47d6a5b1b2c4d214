#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <boost/intrusive/list.hpp>

#include "server/engine/memory/stream.hpp"
#include "server/runtime/random.hpp"
#include "util/sharded.hpp"

namespace gyre {

/// The streams of a group of channels, with their expiry and eviction.
///
/// Each stream has one entry in the expiry queue, which is never later than its next deadline.
/// Using a stream nearly always postpones that deadline, so the entry is moved only when it comes
/// due: once per TTL, not once per publication.
///
/// The table also tracks its memory use and which streams were least recently used, for eviction.
///
/// Streams are numbered as they are created, and an epoch encodes that number. So the table can
/// tell whether an epoch began after every non-empty stream that it has dropped.
///
/// Threads: one at a time.
class StreamTable {
 public:
  /// Publications that the table has removed. The caller frees them, preferably outside its lock.
  using Released = std::vector<SharedPublication>;

  struct Appended {
    proto::StreamPosition top;
    bool superseded = false;     ///< The publication's version was outdated, so it was not stored.
    SharedPublication previous;  ///< As in ChannelEvent.
  };

  // These two create the stream if there is none.
  Appended append(std::string_view channel, const std::shared_ptr<proto::Publication>& publication,
                  const PublishOptions& options, TimePoint now);
  HistoryPage read(std::string_view channel, const HistoryQuery& query, TimePoint now);

  /// Neither creates a stream nor extends its life. expire_one() frees the memory later.
  void remove_publications(std::string_view channel);

  /// Expires one publication or stream, and returns false if nothing is due. An empty stream is
  /// kept while `listener` has subscribers for it.
  bool expire_one(TimePoint now, const BrokerListener& listener, Released& released);

  /// The approximate memory of the publications. A shared payload is added by the first table that
  /// stores it and subtracted by the last, so only the sum over all tables is meaningful.
  std::ptrdiff_t publication_bytes() const { return publication_bytes_; }
  /// The approximate memory of the streams, without their publications.
  std::ptrdiff_t stream_bytes() const { return stream_bytes_; }

  /// When the least recently published non-empty stream was last published to, or TimePoint::max()
  /// if there is none. Returns TimePoint::min() while discarded publications wait to be freed.
  TimePoint oldest_publish() const;
  /// Frees a discarded publication if there is one, and returns false. Otherwise evicts the oldest
  /// publication of the least recently published stream, and returns true.
  bool evict_publication(Released& released);

  /// When the least recently used stream was last used, or TimePoint::max() if there is none.
  TimePoint oldest_use() const;
  /// Evicts the least recently used stream, and returns how many publications it had. An empty
  /// stream with subscribers is kept, since they take more memory than it does. It is left out of
  /// stream_bytes() until its next use, and nothing is returned.
  std::optional<std::size_t> evict_stream(const BrokerListener& listener);

 private:
  using ExpiryQueue = std::multimap<TimePoint, std::string_view>;  // Borrows the keys of slots_.

  struct ByUse;
  struct ByPublish;
  template <class Order>
  using Hook =
      boost::intrusive::list_base_hook<boost::intrusive::tag<Order>,
                                       boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

  struct Slot : Hook<ByUse>, Hook<ByPublish> {
    Slot(std::uint64_t stream_number, std::uint64_t epoch) : number{stream_number}, stream{epoch} {}

    std::uint64_t number;
    MemoryStream stream;
    ExpiryQueue::iterator entry;
    TimePoint used;
    TimePoint published;
    std::ptrdiff_t counted_bytes = 0;  // Its part of stream_bytes_.
  };

  template <class Order>
  using LruList = boost::intrusive::list<Slot, boost::intrusive::base_hook<Hook<Order>>,
                                         boost::intrusive::constant_time_size<false>>;

  Slot& find_or_create(std::string_view channel, TimePoint now);
  std::uint64_t epoch_base(std::string_view channel) const;
  bool has_lost_nothing_since(std::string_view channel, std::string_view epoch) const;
  void after_use(Slot& slot, TimePoint now);
  void reschedule(Slot& slot);
  void discard_publications(Slot& slot);
  bool release_discarded(Released& released);
  void erase(Slot& slot);

  ByName<Slot> slots_;
  ExpiryQueue expiry_queue_;
  LruList<ByUse> by_use_;          // All streams, least recently used first.
  LruList<ByPublish> by_publish_;  // Streams with publications, least recently published first.
  // Publications that are no longer served. They are freed one by one, because a stream may hold a
  // million. No element of the list is empty.
  std::list<MemoryStream::Publications> discarded_;
  std::ptrdiff_t publication_bytes_ = 0;
  std::ptrdiff_t stream_bytes_ = 0;

  const std::uint64_t salt_ = random_number();
  std::uint64_t last_number_ = 0;
  // The highest number of any dropped stream that had been published to.
  std::uint64_t last_dropped_ = 0;
};

}  // namespace gyre
