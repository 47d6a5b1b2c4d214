#include "server/backend/permits.hpp"

#include <tuple>
#include <utility>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/io_context.hpp>

#include "queue/async_channel.hpp"
#include "server/runtime/asio_reactor.hpp"

namespace gyre {

namespace asio = boost::asio;

// One call's place in the line.
class Permits::Place {
 public:
  explicit Place(Permits& permits) : permits_{permits}, number_{++permits.waiting_} {}
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() {
    leave();
    --permits_.waiting_;
  }

  bool is_within_bound() const { return number_ <= permits_.max_waiting_; }

  // Yields null if the time runs out. A permit that comes when nobody awaits it goes back by
  // itself.
  Answer<Permit> wait(Loop& loop, Duration timeout) {
    Answer<Permit> answer{loop};
    signal_ = std::make_shared<asio::cancellation_signal>();
    auto on_token = [signal = signal_, home = permits_.free_.sender, done = answer.completion()](
                        boost::system::error_code, std::optional<Token> token) {
      done(token ? permit_from(home) : nullptr);
    };
    async_receive(io_context_of(loop).get_executor(), permits_.free_.receiver,
                  asio::bind_cancellation_slot(signal_->slot(), std::move(on_token)));
    loop.schedule(deadline_, timeout);
    return answer;
  }

 private:
  void leave() {
    if (signal_) signal_->emit(asio::cancellation_type::total);
  }

  Permits& permits_;
  const std::size_t number_;
  std::shared_ptr<asio::cancellation_signal>
      signal_;  // The handler has it too: it must outlive that.
  Timer deadline_{Waker::to<&Place::leave>(*this)};
};

Permits::Permits(std::size_t count, std::size_t max_waiting)
    : free_{Channel<Token>::bounded(count)}, max_waiting_{max_waiting} {
  while (free_.sender.try_send({}) == ChannelStatus::ok) {
  }
}

Permit Permits::permit_from(Sender<Token> home) {
  struct Loan {
    explicit Loan(Sender<Token> lender) : home{std::move(lender)} {}
    ~Loan() { std::ignore = home.try_send({}); }

    Sender<Token> home;
  };
  return std::make_shared<Loan>(std::move(home));
}

Async<Expected<Permit, Permits::Denial>> Permits::acquire(Loop& loop, Duration timeout) {
  if (std::optional<Token> token;
      waiting_ == 0 && free_.receiver.try_receive(token) == ChannelStatus::ok) {
    co_return permit_from(free_.sender);
  }

  Place place{*this};
  if (!place.is_within_bound()) co_return Denial::line_full;
  Answer<Permit> turn = place.wait(loop, timeout);
  Permit permit = co_await turn;
  if (!permit) co_return Denial::timed_out;
  co_return permit;
}

}  // namespace gyre
