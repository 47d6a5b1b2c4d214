#include "server/client/client_index.hpp"

#include <functional>

#include "server/client/client.hpp"

namespace gyre {

ClientIndex::Name ClientIndex::NameOf::operator()(const Entry& entry) const {
  const auto& client = static_cast<const Client&>(entry);
  return {client.user(), client.id()};
}

void ClientIndex::add(Client& client) {
  client.number_ = ++added_;
  client.session_id_alias_ = add_alias(client, client.transport().session_id());
  by_name_.insert(client);
}

std::unique_ptr<ClientIndex::Alias> ClientIndex::add_alias(Client& client, std::string_view name) {
  if (name.empty()) return nullptr;
  auto alias = std::make_unique<Alias>();
  alias->hash = std::hash<std::string_view>{}(name);
  alias->client = &client;
  by_alias_.insert(*alias);
  return alias;
}

Client* ClientIndex::find(Name name) {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &static_cast<Client&>(*found);
}

Client* ClientIndex::first_after(Name name) {
  const auto found = by_name_.upper_bound(name);
  return found == by_name_.end() ? nullptr : &static_cast<Client&>(*found);
}

Client* ClientIndex::next_with_alias(std::string_view name, const Client* previous) const {
  const std::size_t hash = std::hash<std::string_view>{}(name);
  const auto found = by_alias_.upper_bound(KeyOf::key(hash, previous));
  return found == by_alias_.end() || found->hash != hash ? nullptr : found->client;
}

}  // namespace gyre
