#include "server/backend/permits.hpp"

#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "queue/channel.hpp"

namespace gyre {

// A Channel's wake-up reserves nothing: a newcomer could take the token while the woken call is on
// its way to its loop, and send that one to the back of the line. So the first in line takes the
// token inside the wake-up, and one lock makes that a single step with the token's return.
struct Permits::Desk {
  struct Token {};

  Desk(std::size_t count, std::size_t line_length)
      : free{Channel<Token>::bounded(count)}, max_waiting{line_length} {
    while (free.sender.try_send({}) == ChannelStatus::ok) {
    }
  }

  std::mutex mutex;
  const Channel<Token> free;
  const std::size_t max_waiting;
  std::size_t waiting = 0;
  std::size_t waiting_bytes = 0;
  Completion<Permit> served;  // Of the call that has just taken a returned token.
};

// What a Permit points to. One that comes when nobody awaits it any more goes back by itself.
class Permits::Loan {
 public:
  explicit Loan(std::shared_ptr<Desk> desk) : desk_{std::move(desk)} {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  ~Loan() {
    std::unique_lock lock{desk_->mutex};
    std::ignore = desk_->free.sender.try_send({});
    const Completion<Permit> next = std::exchange(desk_->served, nullptr);
    lock.unlock();
    if (next) next(std::make_shared<Loan>(desk_));
  }

 private:
  const std::shared_ptr<Desk> desk_;
};

// One call's place in the line.
class Permits::Place {
 public:
  enum class Arrival { served, waits, turned_away };

  /// After a wait, `done` gets the permit, or null if the time has run out.
  Place(Desk& desk, std::size_t bytes, Completion<Permit> done)
      : desk_{desk}, bytes_{bytes}, done_{std::move(done)} {}
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() { leave(); }

  Arrival arrive(Loop& loop, std::optional<Duration> timeout) {
    const std::lock_guard lock{desk_.mutex};
    std::optional<Desk::Token> token;
    if (desk_.free.receiver.try_receive(token) == ChannelStatus::ok) return Arrival::served;
    if (desk_.waiting == desk_.max_waiting || desk_.waiting_bytes >= kMaxWaitingBytes.bytes()) {
      return Arrival::turned_away;
    }
    std::ignore = desk_.free.receiver.receive_or_park(token, waiter_);
    ++desk_.waiting;
    desk_.waiting_bytes += bytes_;
    if (timeout) loop.schedule(deadline_, *timeout);
    return Arrival::waits;
  }

 private:
  // On the thread that returns a token, under the desk's lock.
  void on_token() {
    std::optional<Desk::Token> token;
    std::ignore = desk_.free.receiver.receive_or_park(token, waiter_);
    count_out();
    desk_.served = std::move(done_);
  }

  void on_deadline() {
    if (leave()) done_(nullptr);
  }

  // False if it was not in the line.
  bool leave() {
    const std::lock_guard lock{desk_.mutex};
    if (!desk_.free.receiver.cancel(waiter_)) return false;
    count_out();
    return true;
  }

  void count_out() {
    --desk_.waiting;
    desk_.waiting_bytes -= bytes_;
  }

  Desk& desk_;
  const std::size_t bytes_;
  Completion<Permit> done_;
  Waiter waiter_{Waker::to<&Place::on_token>(*this)};
  Timer deadline_{Waker::to<&Place::on_deadline>(*this)};
};

Permits::Permits(std::size_t count, std::size_t max_waiting)
    : desk_{std::make_shared<Desk>(count, max_waiting)} {}

Async<Expected<Permit, Permits::Denial>> Permits::acquire(Loop& loop,
                                                          std::optional<Duration> timeout,
                                                          std::size_t bytes) {
  Answer<Permit> turn{loop};
  Place place{*desk_, bytes, turn.completion()};
  const Place::Arrival arrival = place.arrive(loop, timeout);
  if (arrival == Place::Arrival::served) co_return Permit{std::make_shared<Loan>(desk_)};
  if (arrival == Place::Arrival::turned_away) co_return Denial::line_full;

  Permit permit = co_await turn;
  if (!permit) co_return Denial::timed_out;
  co_return permit;
}

bool Permits::has_free() const { return desk_->free.receiver.size() > 0; }

std::size_t Permits::waiting() const {
  const std::lock_guard lock{desk_->mutex};
  return desk_->waiting;
}

}  // namespace gyre
