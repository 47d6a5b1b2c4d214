#include "server/admin/tail.hpp"

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "server/admin/page_json.hpp"
#include "server/api/call.hpp"
#include "server/hub/subscriber.hpp"
#include "server/transport/response_stream.hpp"

namespace gyre::admin {
namespace {

// The most that is shown in one period. Further events of that period are only counted.
constexpr std::chrono::seconds kPeriod{1};
constexpr std::size_t kMaxEvents = 200;
constexpr std::size_t kMaxBytes = std::size_t{512} << 10;

const WriterConfig kTailWriter{.max_queue_bytes = 4 * kMaxBytes,
                               .write_timeout = std::chrono::seconds{30}};

constexpr api::ApiError kTooManyTails{111, "too many requests", 429, /*temporary=*/true};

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

class LiveTails::Tail final : public ResponseStream {
 public:
  Tail(LiveTails& owner, Loop& loop, const HttpRequest& request, std::unique_ptr<Socket> socket,
       std::function<bool()> is_authorized)
      : ResponseStream{owner.connections_,  loop,
                       std::move(socket),   kTailWriter,
                       StreamFormat::lines, !request.http_1_0},
        owner_{owner},
        channel_{request.query_parameter("channel")},
        is_authorized_{std::move(is_authorized)},
        starting_{start(++owner.open_count_)} {}

  ~Tail() override {
    starting_ = {};
    if (subscriber_.attached()) owner_.hub_.detach(subscriber_);
    --owner_.open_count_;
  }

  void shut_down() override {
    stop(Writer::Pending::flush);
    // A browser that has stopped reading, as on a laptop that sleeps, must not hold up the exit.
    if (writer().blocked()) destroy_later();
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
      // Otherwise the kernel would buffer megabytes of old events for a browser that falls behind.
      writer().sink().limit_send_buffer(true);
      begin({});
      home().schedule(period_, kPeriod);
    }
    co_return Done{};
  }

  Async<api::ApiResult<Done>> attach(int open_count) {
    const api::Call call{owner_.node_, home(), "admin tail"};
    if (open_count > kMaxOpen) co_return call.refuse(kTooManyTails, "too many are open", channel_);
    const auto options = call.options_of(channel_);
    if (!options) co_return options.error();

    owner_.hub_.attach(home(), subscriber_, {channel_, **options});
    auto confirming = owner_.hub_.subscribe_broker(subscriber_);
    const EngineResult<Done> confirmed = co_await confirming;
    if (!confirmed) co_return call.fail(confirmed.error(), channel_);
    co_return Done{};
  }

  void show(const ChannelEvent& event) {
    if (!period_.pending()) return;  // The stream has not begun, or has ended.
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
    writer().enqueue(Packet::messages(line));
  }

  void report_omissions() {
    if (shown_.skipped > 0) send(R"({"skipped":)" + std::to_string(shown_.skipped) + '}');
    if (shown_.gap) send(kGap);
    shown_ = {};
  }

  void end_period() {
    if (!is_authorized_()) return stop(Writer::Pending::flush);
    if (shown_.events == 0) send("{}");
    report_omissions();
    home().schedule(period_, kPeriod);
  }

  void stop(Writer::Pending pending) {
    period_.cancel();
    report_omissions();
    finish(pending);
  }

  void on_peer_gone() override {}

  void on_output_event(WriterEvent event) override {
    if (event == WriterEvent::slow) stop(Writer::Pending::drop);
  }

  static constexpr std::string_view kGap = R"({"gap":true})";

  LiveTails& owner_;
  const std::string channel_;
  const std::function<bool()> is_authorized_;
  struct {
    std::size_t events = 0, bytes = 0, skipped = 0;
    bool gap = false;
  } shown_;  // In this period.
  Timer period_{Waker::to<&Tail::end_period>(*this)};
  TailSubscriber subscriber_{*this};
  Async<> starting_;
};

void LiveTails::open(Loop& loop, const HttpRequest& request, std::unique_ptr<Socket> socket,
                     std::function<bool()> is_authorized) {
  connections_.adopt(
      std::make_unique<Tail>(*this, loop, request, std::move(socket), std::move(is_authorized)));
}

}  // namespace gyre::admin
