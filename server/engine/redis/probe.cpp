#include "server/engine/redis/probe.hpp"

#include <algorithm>
#include <utility>

namespace gyre::redis {

Async<std::optional<Probe::Failure>> Probe::run(std::vector<Endpoint> masters) {
  round_ = {.id = std::to_string(++rounds_), .sent = masters.size()};
  const Arguments command =
      topic_.empty() ? Arguments{"PING"} : Arguments{"PUBLISH", topic_, round_.id};
  for (const Endpoint& master : masters) {
    Link& link = router_.link_to(master);
    link.check_master();
    // A Cluster that is down still carries pub/sub, and refuses only what has a key.
    link.send({"GET", key_}, [this, id = round_.id](const EngineResult<Reply>& reply) {
      if (id != round_.id || !reply || !reply->text().starts_with("CLUSTERDOWN")) return;
      round_.error = unless_refused(reply).error();
    });
    link.send(command, [this, id = round_.id](EngineResult<Reply> reply) {
      on_reply(id, unless_refused(std::move(reply)));
    });
  }

  Loop& loop = dialer_.loop;
  const TimePoint deadline = loop.now() + std::min<Duration>(dialer_.config.io_timeout, kMaxWait);
  while (!round_.over() && loop.now() < deadline) co_await alarm_.until(deadline);
  if (round_.echoed >= round_.sent && !round_.error) co_return std::nullopt;

  const bool lost = round_.echoed < round_.accepted;
  const EngineError silence{lost ? "a probe was published and did not come back"
                                 : "a master did not answer a probe"};
  co_return Failure{round_.error.value_or(silence), lost || round_.echoed == 0};
}

void Probe::on_reply(std::string_view id, const EngineResult<Reply>& reply) {
  if (id != round_.id) return;
  if (reply) {
    ++round_.accepted;
    if (topic_.empty()) on_echo(id);
  } else {
    ++round_.refused;
    round_.error = reply.error();
  }
  alarm_.ring();
}

void Probe::on_echo(std::string_view payload) {
  if (payload != round_.id) return;
  ++round_.echoed;
  alarm_.ring();
}

void Probe::abandon(const EngineError& error) {
  round_.abandoned = true;
  round_.error = error;
  alarm_.ring();
}

}  // namespace gyre::redis
