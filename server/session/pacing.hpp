#pragma once

#include <string_view>
#include <utility>

#include "server/auth/token_verifier.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

/// Awaits `call`, whose outcome may arrive in the mailbox together with thousands like it. Those
/// that come after the mailbox's time slice is over go on in the queue for `kind`. An outcome that
/// is there at once costs no wait.
template <class Call>
auto paced(Loop& loop, Work kind, Call call) -> Async<decltype(call.await_resume())> {
  const bool waits = !call.await_ready();
  auto outcome = co_await call;
  if (waits && loop.slice_is_over()) co_await MaybeYield{loop, kind};
  co_return outcome;
}

/// Verifies a token in a slice for Work::connect, since a signature may take a millisecond. One
/// that had to wait for its key takes another turn. The arguments outlive the coroutine.
template <class Result>
Async<Result> verify_in_turn(Loop& loop, const TokenVerifier& tokens,
                             TokenVerifier::Method<Result> verify, std::string_view token) {
  co_await MaybeYield{loop, Work::connect};
  Future<Result> result{loop};
  Future<Task> key_found{loop};
  (tokens.*verify)(token, result.completion(), key_found.completion());
  if (!result.await_ready()) {
    const bool waits = !key_found.await_ready();
    const Task check_signature = co_await key_found;
    if (waits) co_await MaybeYield{loop, Work::connect};
    check_signature();
  }
  co_return co_await result;
}

}  // namespace gyre
