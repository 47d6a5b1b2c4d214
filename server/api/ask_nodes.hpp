#pragma once

#include <utility>
#include <vector>

#include "server/api/call.hpp"
#include "server/cluster/peers.hpp"
#include "server/metrics/series.hpp"

// A question is a struct in cluster/messages.hpp. Each node registers its reply with
// Peers::answer().

namespace gyre::api {

/// Returns the other nodes' replies to `question`, or an error if any is missing.
template <class Question, class Reply = typename Question::Reply>
Async<ApiResult<std::vector<Reply>>> ask_other_nodes(Call call, Question question) {
  metrics::count(metrics::Action::survey);
  const metrics::Stopwatch since_start;
  auto asking = call.node.peers.ask(call.loop, std::move(question));
  auto replies = co_await asking;
  since_start.record(metrics::survey_time, Question::kKind);
  if (!replies) co_return call.fail(replies.error());
  co_return std::move(*replies);
}

/// Returns every node's reply to `question`. This node's comes first, from `own_reply`.
template <class Question, class Reply = typename Question::Reply>
Async<ApiResult<std::vector<Reply>>> ask_all_nodes(Call call, Question question,
                                                   Async<EngineResult<Reply>> own_reply) {
  auto own = co_await own_reply;
  if (!own) co_return call.refuse(kInternal, own.error().message);
  auto asking = ask_other_nodes(call, std::move(question));
  auto replies = co_await asking;
  if (!replies) co_return replies.error();
  replies->insert(replies->begin(), std::move(*own));
  co_return std::move(*replies);
}

}  // namespace gyre::api
