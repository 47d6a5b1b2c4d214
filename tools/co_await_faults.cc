// g++ 12 miscompiles each statement of the coroutines below. `./dev tidy` requires the custom checks
// of .clang-tidy to report all four, because a query that has stopped matching gives no other sign.
#include <coroutine>
#include <string>

struct Task {
  struct promise_type {
    Task get_return_object();
    std::suspend_never initial_suspend();
    std::suspend_never final_suspend() noexcept;
    void return_void();
    void unhandled_exception();
  };
};

struct Request {
  std::string channel;
};

std::suspend_never send(const Request& request);
std::suspend_never call(const auto& /*function*/) { return {}; }

Task faults(std::string channel) {
  co_await send({channel});
  co_await send(Request{channel});
  co_await call([channel] {});
}

struct Flag : std::suspend_never {
  bool await_resume();
};

Task fault_in_condition(Flag& flag) {
  if (co_await flag) co_return;
}
