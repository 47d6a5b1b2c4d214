#include "server/auth/bans.hpp"

#include <optional>
#include <utility>

#include "server/api/call.hpp"
#include "server/session/clients.hpp"

namespace gyre::api {
namespace {

std::optional<Error> check(const Call& call, std::string_view subject, const char* if_empty,
                           std::int64_t expire_at = 0) {
  if (subject.empty()) return call.refuse(kBadRequest, if_empty);
  if (expire_at != 0 && expire_at <= call.node.clock.unix_seconds()) {
    return call.refuse(kBadRequest, "expire_at is not in the future");
  }
  return std::nullopt;
}

// Answers once the connections that the ban concerns are closed.
Async<Outcome> enforce(Call call, bool recorded, ClientSelector whom) {
  if (!recorded) co_return call.refuse(kInternal, "the list is full: give entries an expire_at");
  auto enforcing = call.node.clients.enforce_bans(call.loop, std::move(whom));
  co_await enforcing;
  co_return empty_result();
}

Async<Outcome> ready(Outcome outcome) { co_return outcome; }

}  // namespace

Async<Outcome> handle(Call call, BlockUserRequest request) {
  const auto error = check(call, request.user, "user is required", request.expire_at);
  if (error) return ready(*error);
  const bool recorded = call.node.bans.block_user(request.user, request.expire_at);
  return enforce(call, recorded, {.user = std::move(request.user)});
}

Async<Outcome> handle(Call call, UnblockUserRequest request) {
  if (const auto error = check(call, request.user, "user is required")) co_return *error;
  call.node.bans.unblock_user(request.user);
  co_return empty_result();
}

Async<Outcome> handle(Call call, RevokeTokenRequest request) {
  const auto error = check(call, request.uid, "uid is required", request.expire_at);
  if (error) return ready(*error);
  const std::string uid = std::move(request.uid);
  return enforce(call, call.node.bans.revoke_token(uid, request.expire_at), {.any_user = true});
}

Async<Outcome> handle(Call call, InvalidateUserTokensRequest request) {
  const auto error = check(call, request.user, "user is required", request.expire_at);
  if (error) return ready(*error);
  if (request.issued_before <= 0) request.issued_before = call.node.clock.unix_seconds();
  const bool recorded = call.node.bans.invalidate_tokens(request.user, request.channel,
                                                         request.issued_before, request.expire_at);
  return enforce(call, recorded, {.user = std::move(request.user)});
}

}  // namespace gyre::api
