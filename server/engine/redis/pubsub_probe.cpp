#include "server/engine/redis/pubsub_probe.hpp"

#include <algorithm>

namespace gyre::redis {

Async<std::optional<PubSubProbe::Failure>> PubSubProbe::run(std::vector<Endpoint> masters) {
  round_ = {.id = std::to_string(++rounds_), .sent = masters.size()};
  const Arguments command{"PUBLISH", topic_, round_.id};
  const auto count = [this, id = round_.id](const EngineResult<Reply>& reply) {
    if (id != round_.id) return;
    const EngineResult<Reply> result = fail_on_error_reply(reply);
    ++(result ? round_.accepted : round_.refused);
    if (!result) round_.error = result.error();
    alarm_.wake();
  };
  for (const Endpoint& master : masters)
    router_.master_at(master).connection().send(command, count);

  Loop& loop = env_.loop;
  const TimePoint deadline = loop.now() + std::min<Duration>(env_.config.io_timeout, kMaxWait);
  while (!round_.over() && loop.now() < deadline) co_await alarm_.sleep_until(deadline);
  if (round_.echoed >= round_.sent && !round_.error) co_return std::nullopt;

  const bool lost = round_.echoed < round_.accepted;
  const EngineError silence{lost ? "a probe was published and did not come back"
                                 : "a master did not answer a probe"};
  co_return Failure{round_.error.value_or(silence), lost || round_.echoed == 0};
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
