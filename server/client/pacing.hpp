#pragma once

#include "server/runtime/async.hpp"

namespace gyre {

/// Awaits `call`, whose result may arrive in the mailbox together with thousands of others. If the
/// mailbox's time slice is over by then, the caller goes on in the queue for `kind`. A result that
/// is ready at once costs no wait.
template <class Call>
auto paced(Loop& loop, Work kind, Call call) -> Async<decltype(call.await_resume())> {
  const bool waits = !call.await_ready();
  auto result = co_await call;
  if (waits && loop.slice_is_over()) co_await MaybeYield{loop, kind};
  co_return result;
}

}  // namespace gyre
