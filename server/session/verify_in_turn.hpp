#pragma once

#include <string_view>

#include "server/auth/token_verifier.hpp"
#include "server/runtime/async.hpp"

namespace gyre {

/// Verifies a token in a slice for Work::connect, since a signature may take a millisecond. If its
/// key has to be fetched, it then queues for another slice. The arguments outlive the coroutine.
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
