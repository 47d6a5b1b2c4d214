#include <utility>

#include "server/api/service.hpp"
#include "server/cluster/shared_bans.hpp"

namespace gyre::api {
namespace {

constexpr const char* kListIsFull = "the list is full: give entries an expire_at";

// Completes once the ban is durable and every known node has closed the connections it affects.
Async<ApiResult<Done>> store_ban(Call call, Ban ban) {
  if (ban.state.until != 0 && ban.state.until <= call.node.clock.unix_seconds()) {
    co_return call.refuse(kBadRequest, "expire_at is not in the future");
  }
  if (ban.target.subject.empty()) {
    co_return call.refuse(kBadRequest,
                          ban.target.kind == Ban::token ? "uid is required" : "user is required");
  }
  auto storing = call.node.bans.decide(call.loop, std::move(ban));
  const EngineResult<bool> stored = co_await storing;
  if (!stored) co_return call.fail(stored.error()).because(stored.error().message);
  if (!*stored) co_return call.refuse(kPermanentInternal, kListIsFull).because(kListIsFull);
  co_return Done{};
}

Async<ApiResult<Done>> add_ban(Call call, Ban::Target target, std::int64_t expire_at,
                               std::int64_t issued_before = 0) {
  const std::int64_t until = expire_at == 0 ? Ban::kForever : expire_at;
  return store_ban(call, {std::move(target), {until, issued_before}});
}

}  // namespace

Async<ApiResult<Done>> block_user(Call call, BlockUserRequest request) {
  return add_ban(call, {Ban::user, std::move(request.user)}, request.expire_at);
}

Async<ApiResult<Done>> unblock_user(Call call, UnblockUserRequest request) {
  return store_ban(call, {{Ban::user, std::move(request.user)}, {.until = 0}});
}

Async<ApiResult<Done>> revoke_token(Call call, RevokeTokenRequest request) {
  return add_ban(call, {Ban::token, std::move(request.uid)}, request.expire_at);
}

Async<ApiResult<Done>> invalidate_user_tokens(Call call, InvalidateUserTokensRequest request) {
  if (request.issued_before <= 0) request.issued_before = call.node.clock.unix_seconds();
  return add_ban(call, {Ban::tokens_of_user, std::move(request.user), std::move(request.channel)},
                 request.expire_at, request.issued_before);
}

}  // namespace gyre::api
