#include "server/engine/redis/term.hpp"

#include <sstream>

#include "server/runtime/random.hpp"

namespace gyre::redis {

// The id comes from the replication id, so that nodes which arrive together begin the same term.
Term Term::begin(const ServerInfo& server, std::int64_t now_ms) {
  constexpr std::size_t kIdLength = 16;
  if (!server.identifies_process()) return {random_letters(kIdLength), now_ms};
  return {server.replication_id.substr(0, kIdLength), now_ms, server.run_id, server.replication_id};
}

std::optional<Term> Term::decode(std::string_view text) {
  std::istringstream words{std::string{text}};
  Term term;
  if (!(words >> term.id >> term.began_ms)) return std::nullopt;
  words >> term.run_id >> term.replication_id;
  return term;
}

std::string Term::encode() const {
  return id + ' ' + std::to_string(began_ms) + ' ' + run_id + ' ' + replication_id;
}

// A master also changes its replication id when it creates or frees its replication backlog, as it
// does for `redis-cli --rdb`. It then clears the second id, which a promotion sets.
bool Term::continues_on(const ServerInfo& server) const {
  return run_id == server.run_id && (replication_id == server.replication_id || !server.promoted);
}

}  // namespace gyre::redis
