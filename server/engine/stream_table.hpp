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

/// Streams by channel, and an agenda that says which to look at next for expiry.
///
/// Each stream has one entry on the agenda, never later than its next deadline. Using a stream
/// nearly always postpones that deadline, so the entry stays put and is moved only when its time
/// comes: once per TTL, not once per publication.
///
/// It also knows what its streams weigh and which are the stalest, for when memory runs short.
///
/// Streams are numbered as they are created, and an epoch encodes its stream's number. So an epoch
/// shows whether it began after every stream with publications that the table has forgotten.
///
/// Threads: one at a time.
class StreamTable {
 public:
  /// Publications that the table has let go of. The caller frees them, best under no lock.
  using Released = std::vector<SharedPublication>;

  struct Appended {
    proto::StreamPosition top;
    bool superseded = false;     ///< By the stream's version, so it was not stored.
    SharedPublication previous;  ///< As in ChannelEvent.
  };

  // These two create the stream if there is none.
  Appended append(std::string_view channel, const std::shared_ptr<proto::Publication>& publication,
                  const PublishOptions& options, TimePoint now);
  HistoryPage read(std::string_view channel, const HistoryQuery& query, TimePoint now);

  /// Creates no stream, and prolongs none. The memory is freed by expire_one().
  void remove_publications(std::string_view channel);

  /// Deals with one publication or one stream whose time has come. False if there is none. An
  /// empty stream stays while `listener` has subscribers for it.
  bool expire_one(TimePoint now, const BrokerListener& listener, Released& released);

  std::size_t size() const { return slots_.size(); }

  /// About the memory that the publications take. A payload that several share is added by the
  /// first table to store it and subtracted by the last to release it, so only the sum over all
  /// tables has a meaning.
  std::ptrdiff_t publication_bytes() const { return publication_bytes_; }
  /// About the memory that the streams take without their publications.
  std::ptrdiff_t stream_bytes() const { return stream_bytes_; }

  /// The earliest last publish of a stream that has publications. With none, TimePoint::max().
  /// TimePoint::min() while there are publications that only wait to be freed.
  TimePoint stalest_publish() const;
  /// Releases one of those, or else the oldest publication of that stream. True in the second case.
  bool evict_publication(Released& released);

  /// The earliest last use of a stream. With none, TimePoint::max().
  TimePoint stalest_use() const;
  /// Removes that stream, and returns how many publications it had. An empty one with subscribers
  /// is instead left out of the count until its next use, since they take more memory than it does.
  std::optional<std::size_t> evict_stream(const BrokerListener& listener);

 private:
  using Agenda = std::multimap<TimePoint, std::string_view>;  // Borrows the keys of slots_.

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
    Agenda::iterator entry;
    TimePoint used;
    TimePoint published;
    std::ptrdiff_t counted_bytes = 0;  // Its part of stream_bytes_.
  };

  template <class Order>
  using Line = boost::intrusive::list<Slot, boost::intrusive::base_hook<Hook<Order>>,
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
  Agenda agenda_;
  Line<ByUse> by_use_;          // All, the stalest first.
  Line<ByPublish> by_publish_;  // Those with publications, likewise.
  // No longer served, and released one by one, because a stream may hold a million. None is empty.
  std::list<MemoryStream::Publications> discarded_;
  std::ptrdiff_t publication_bytes_ = 0;
  std::ptrdiff_t stream_bytes_ = 0;

  const std::uint64_t salt_ = random_number();
  std::uint64_t last_number_ = 0;
  std::uint64_t last_forgotten_ = 0;  // The highest number of a stream that had been published to.
};

}  // namespace gyre
