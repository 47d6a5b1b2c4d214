#include "server/admin/tail.hpp"

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "server/admin/display.hpp"
#include "server/api/call.hpp"
#include "server/hub/subscriber.hpp"
#include "server/transport/response_stream.hpp"

namespace gyre::admin {
namespace {

// What is shown in one period. The rest of the period's events are only counted.
constexpr std::chrono::seconds kPeriod{1};
constexpr std::size_t kMaxEvents = 200;
constexpr std::size_t kMaxBytes = std::size_t{512} << 10;

const WriterConfig kTailWriter{.max_queue_bytes = 4 * kMaxBytes,
                               .write_timeout = std::chrono::seconds{30}};

constexpr api::Error kTooManyTails{111, "too many requests", 429};

std::string line_for(const ChannelEvent& event) {
  std::string line;
  proto::JsonWriter json{line};
  json.begin_object();
  if (event.kind == ChannelEvent::Kind::publication) {
    display(json.key("publication"), *event.publication);
  } else {
    display(json.key(event.kind == ChannelEvent::Kind::join ? "join" : "leave"), *event.client);
  }
  json.end_object();
  return line;
}

}  // namespace

class Tails::Tail final : public ResponseStream {
 public:
  Tail(Tails& owner, Loop& loop, const HttpRequest& request, std::unique_ptr<Socket> socket,
       std::function<bool()> is_admitted)
      : ResponseStream{owner.connections_,  loop,
                       std::move(socket),   kTailWriter,
                       StreamFormat::lines, !request.http_1_0},
        owner_{owner},
        channel_{request.query_parameter("channel")},
        is_admitted_{std::move(is_admitted)},
        starting_{start(++owner.open_)} {}

  ~Tail() override {
    starting_ = {};
    if (tap_.attached()) owner_.hub_.detach(tap_);
    --owner_.open_;
  }

  void shut_down() override {
    stop(Writer::Pending::flush);
    // A browser that has stopped reading, as on a laptop that sleeps, must not hold up the exit.
    if (writer().blocked()) destroy_later();
  }

 private:
  // A subscriber that never goes live is handed every event as it is, to hold.
  class Tap final : public Subscriber {
   public:
    explicit Tap(Tail& tail) : Subscriber{tail.home(), tail.writer(), Dialect::json}, tail_{tail} {}

   private:
    void hold(const SharedParcel& parcel) override { tail_.show(as_delivery(parcel).event); }
    void on_fault(Fault /*fault*/) override {}  // Only a live subscriber has any.

    Tail& tail_;
  };

  Async<> start(int place) {
    auto attaching = attach(place);
    if (const api::Outcome attached = co_await attaching; !attached) {
      refuse(response_to(attached));
    } else {
      // Or the kernel would keep megabytes more of the past for a browser that falls behind.
      writer().sink().limit_send_buffer(true);
      begin({});
      home().schedule(period_, kPeriod);
    }
    co_return Done{};
  }

  Async<api::Outcome> attach(int place) {
    const api::Call call{owner_.node_, home(), "admin tail"};
    if (place > kMaxOpen) co_return call.refuse(kTooManyTails, "too many are open", channel_);
    const auto options = call.options_of(channel_);
    if (!options) co_return options.error();

    owner_.hub_.attach(tap_, {channel_, **options});
    auto confirming = owner_.hub_.subscribe_broker(tap_);
    const EngineResult<Done> confirmed = co_await confirming;
    if (confirmed) co_return api::empty_result();
    if (confirmed.error().kind == EngineError::Kind::failure) {
      co_return call.fail(confirmed.error(), channel_);
    }
    co_return call.refuse(api::kBadRequest, confirmed.error().message, channel_);
  }

  void show(const ChannelEvent& event) {
    if (!period_.pending()) return;  // Before the head, or after the end.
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

  void own_up() {
    if (shown_.skipped > 0) send(R"({"skipped":)" + std::to_string(shown_.skipped) + '}');
    if (shown_.gap) send(kGap);
    shown_ = {};
  }

  void end_period() {
    if (!is_admitted_()) return stop(Writer::Pending::flush);
    if (shown_.events == 0) send("{}");
    own_up();
    home().schedule(period_, kPeriod);
  }

  void stop(Writer::Pending pending) {
    period_.cancel();
    own_up();
    finish(pending);
  }

  void on_peer_gone() override {}

  void on_output_event(WriterEvent event) override {
    if (event == WriterEvent::slow) stop(Writer::Pending::drop);
  }

  static constexpr std::string_view kGap = R"({"gap":true})";

  Tails& owner_;
  const std::string channel_;
  const std::function<bool()> is_admitted_;
  struct {
    std::size_t events = 0, bytes = 0, skipped = 0;
    bool gap = false;
  } shown_;  // In this period.
  Timer period_{Waker::to<&Tail::end_period>(*this)};
  Tap tap_{*this};
  Async<> starting_;
};

void Tails::open(Loop& loop, const HttpRequest& request, std::unique_ptr<Socket> socket,
                 std::function<bool()> is_admitted) {
  connections_.adopt(
      std::make_unique<Tail>(*this, loop, request, std::move(socket), std::move(is_admitted)));
}

}  // namespace gyre::admin
