#include "server/engine/redis/pubsub_probe.hpp"

#include <algorithm>
#include <utility>

namespace gyre::redis {

Async<std::optional<PubSubProbe::Failure>> PubSubProbe::run(std::vector<Endpoint> masters) {
  round_ = {.id = std::to_string(++rounds_), .sent = masters.size()};
  const Arguments command{"PUBLISH", topic_, round_.id};
  for (const Endpoint& master : masters) {
    router_.master_at(master).connection().send(
        command, [this, id = round_.id](EngineResult<Reply> reply) {
          on_reply(id, fail_on_error_reply(std::move(reply)));
        });
  }

  Loop& loop = env_.loop;
  const TimePoint deadline = loop.now() + std::min<Duration>(env_.config.io_timeout, kMaxWait);
  while (!round_.over() && loop.now() < deadline) co_await alarm_.sleep_until(deadline);
  if (round_.echoed >= round_.sent && !round_.error) co_return std::nullopt;

  const bool lost = round_.echoed < round_.accepted;
  const EngineError silence{lost ? "a probe was published and did not come back"
                                 : "a master did not answer a probe"};
  co_return Failure{round_.error.value_or(silence), lost || round_.echoed == 0};
}

void PubSubProbe::on_reply(std::string_view id, const EngineResult<Reply>& reply) {
  if (id != round_.id) return;
  if (reply) {
    ++round_.accepted;
  } else {
    ++round_.refused;
    round_.error = reply.error();
  }
  alarm_.wake();
}

void PubSubProbe::on_echo(std::string_view payload) {
  if (payload != round_.id) return;
  ++round_.echoed;
  alarm_.wake();
}

void PubSubProbe::abandon(const EngineError& error) {
  round_.abandoned = true;
  round_.error = error;
  alarm_.wake();
}

}  // namespace gyre::redis
