#include "server/session/session_index.hpp"

#include <functional>

#include "server/session/session.hpp"

namespace gyre {

SessionIndex::Name SessionIndex::NameOf::operator()(const Entry& entry) const {
  const auto& session = static_cast<const Session&>(entry);
  return {session.user(), session.client_id()};
}

void SessionIndex::add(Session& session) {
  session.number_ = ++added_;
  session.session_id_alias_ = add_alias(session, session.session_id());
  by_name_.insert(session);
}

std::unique_ptr<SessionIndex::Alias> SessionIndex::add_alias(Session& session,
                                                             std::string_view name) {
  if (name.empty()) return nullptr;
  auto alias = std::make_unique<Alias>();
  alias->hash = std::hash<std::string_view>{}(name);
  alias->session = &session;
  by_alias_.insert(*alias);
  return alias;
}

Session* SessionIndex::find(Name name) {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &static_cast<Session&>(*found);
}

Session* SessionIndex::first_after(Name name) {
  const auto found = by_name_.upper_bound(name);
  return found == by_name_.end() ? nullptr : &static_cast<Session&>(*found);
}

Session* SessionIndex::next_with_alias(std::string_view name, const Session* previous) const {
  const std::size_t hash = std::hash<std::string_view>{}(name);
  const auto found = by_alias_.upper_bound(KeyOf::key(hash, previous));
  return found == by_alias_.end() || found->hash != hash ? nullptr : found->session;
}

}  // namespace gyre
