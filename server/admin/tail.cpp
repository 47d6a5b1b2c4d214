#include "server/admin/tail.hpp"

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "server/admin/page_json.hpp"
#include "server/api/call.hpp"
#include "server/hub/subscriber.hpp"

namespace gyre::admin {
namespace {

// The most that is shown in one period. Further events of that period are only counted.
constexpr std::size_t kMaxEvents = 200;
constexpr std::size_t kMaxBytes = std::size_t{512} << 10;
static_assert(4 * kMaxBytes <= MonitorStream::kMaxQueueBytes);

std::string line_for(const ChannelEvent& event) {
  std::string line;
  proto::JsonWriter json{line};
  json.begin_object();
  if (event.kind == ChannelEvent::Kind::publication) {
    write_for_page(json.key("publication"), *event.publication);
  } else {
    write_for_page(json.key(event.kind == ChannelEvent::Kind::join ? "join" : "leave"),
                   *event.client);
  }
  json.end_object();
  return line;
}

}  // namespace

class LiveTails::Tail final : public MonitorStream {
 public:
  Tail(LiveTails& owner, MonitorRequest& request)
      : MonitorStream{request},
        owner_{owner},
        channel_{request.http.query_parameter("channel")},
        starting_{start(++owner.open_count_)} {}

  ~Tail() override {
    starting_ = {};
    if (subscriber_.attached()) owner_.hub_.detach(subscriber_);
    --owner_.open_count_;
  }

 private:
  // A subscriber whose delivery is never started is handed every event unencoded, through hold().
  class TailSubscriber final : public Subscriber {
   public:
    explicit TailSubscriber(Tail& tail) : Subscriber{tail.writer(), Dialect::json}, tail_{tail} {}

   private:
    void hold(const SharedParcel& parcel) override { tail_.show(as_delivery(parcel).event); }
    void on_fault(Fault /*fault*/) override {}  // Faults occur only once delivery has started.

    Tail& tail_;
  };

  Async<> start(int open_count) {
    auto attaching = attach(open_count);
    if (const auto attached = co_await attaching; !attached) {
      refuse(view_response(attached.error()));
    } else {
      open();
    }
    co_return Done{};
  }

  Async<api::ApiResult<Done>> attach(int open_count) {
    const api::Call call{owner_.node_, home(), "admin tail"};
    if (open_count > kMaxOpen)
      co_return call.refuse(api::kTooManyRequests, "too many are open", channel_);
    const auto options = call.options_of(channel_);
    if (!options) co_return options.error();

    owner_.hub_.attach(home(), subscriber_, {channel_, **options});
    auto confirming = owner_.hub_.subscribe_broker(subscriber_);
    const EngineResult<Done> confirmed = co_await confirming;
    if (!confirmed) co_return call.fail(confirmed.error(), channel_);
    co_return Done{};
  }

  void show(const ChannelEvent& event) {
    if (!is_open()) return;
    const bool is_gap = event.kind == ChannelEvent::Kind::gap;
    if (shown_.events < kMaxEvents && shown_.bytes < kMaxBytes) {
      send(is_gap ? std::string{kGap} : line_for(event));
    } else if (is_gap) {
      shown_.gap = true;
    } else {
      ++shown_.skipped;
    }
  }

  void send(std::string_view line) {
    ++shown_.events;
    shown_.bytes += line.size();
    send_line(line);
  }

  void report_omissions() {
    if (shown_.skipped > 0) send(R"({"skipped":)" + std::to_string(shown_.skipped) + '}');
    if (shown_.gap) send(kGap);
    shown_ = {};
  }

  void on_period_end() override { report_omissions(); }
  void on_stop(std::string_view /*reason*/) override { report_omissions(); }

  static constexpr std::string_view kGap = R"({"gap":true})";

  LiveTails& owner_;
  const std::string channel_;
  struct {
    std::size_t events = 0, bytes = 0, skipped = 0;
    bool gap = false;
  } shown_;  // In this period.
  TailSubscriber subscriber_{*this};
  Async<> starting_;
};

void LiveTails::open(MonitorRequest request) {
  request.connections.adopt(std::make_unique<Tail>(*this, request));
}

}  // namespace gyre::admin
