#pragma once

#include <utility>
#include <vector>

#include "server/api/call.hpp"
#include "server/cluster/peers.hpp"
#include "server/metrics/series.hpp"

namespace gyre::api {

/// The other nodes' answers to `question`.
template <class Question, class Reply = typename Question::Reply>
Async<Expected<std::vector<Reply>, Error>> ask_others(Call call, Question question) {
  metrics::count(metrics::Action::survey);
  const metrics::Stopwatch since_start;
  auto asking = call.node.peers.ask(call.loop, std::move(question));
  auto replies = co_await asking;
  since_start.record(metrics::survey_time, Question::kKind);
  if (!replies) co_return call.fail(replies.error());
  co_return std::move(*replies);
}

/// Every node's answer to `question`: first this one's, which is `answering`, then the others'.
template <class Question, class Reply = typename Question::Reply>
Async<Expected<std::vector<Reply>, Error>> survey(Call call, Question question,
                                                  Async<EngineResult<Reply>> answering) {
  auto own = co_await answering;
  if (!own) co_return call.refuse(kInternal, own.error().message);
  auto asking = ask_others(call, std::move(question));
  auto replies = co_await asking;
  if (!replies) co_return replies.error();
  replies->insert(replies->begin(), std::move(*own));
  co_return std::move(*replies);
}

}  // namespace gyre::api
