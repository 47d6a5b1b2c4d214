#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include <boost/intrusive/set.hpp>

namespace gyre {

class Client;

/// Finds the clients of one loop by user and client id, and by alias. An alias is another name
/// that leads to a client: its session id, or the `jti` of a token that it holds.
///
/// Both indexes are intrusive trees. So they never rehash, and a walk can resume after a key,
/// whichever clients have come or gone meanwhile.
///
/// Threads: its loop's. Ownership: borrows the clients.
class ClientIndex {
  using Hook =
      boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>,
                                      boost::intrusive::optimize_size<true>>;

 public:
  /// A user, and a client id.
  using Name = std::pair<std::string_view, std::string_view>;

  /// Destroying it takes it out of the index. It must not outlive its client.
  struct Alias : Hook {
    std::size_t hash = 0;
    Client* client = nullptr;
  };

  /// The base of Client. Its user must not change while it is in the index.
  class Entry : public Hook {
   private:
    friend class ClientIndex;

    std::uint64_t number_ = 0;
    std::unique_ptr<Alias> session_id_alias_;
  };

  void add(Client& client);
  /// Returns null for an empty name. An alias may be added before its client is.
  [[nodiscard]] std::unique_ptr<Alias> add_alias(Client& client, std::string_view name);

  /// How many clients have ever been added.
  std::uint64_t added() const { return added_; }
  /// Whether the client is in the index, and was one of the first `count` to be added.
  static bool is_among_first(const Entry& client, std::uint64_t count) {
    return client.is_linked() && client.number_ <= count;
  }

  // Each of these returns null if there is no such client.

  Client* find(Name name);
  Client* first_after(Name name);
  /// The next client that may have the alias: two names can have the same hash. `previous` is
  /// null for the first, and need not exist any more.
  Client* next_with_alias(std::string_view name, const Client* previous) const;

 private:
  struct NameOf {
    using type = Name;
    Name operator()(const Entry& entry) const;
  };
  struct KeyOf {
    using type = std::pair<std::size_t, std::uintptr_t>;
    static type key(std::size_t hash, const Client* client) {
      return {hash, reinterpret_cast<std::uintptr_t>(client)};
    }
    type operator()(const Alias& alias) const { return key(alias.hash, alias.client); }
  };
  template <class Value, class Key>
  using Tree = boost::intrusive::multiset<Value, boost::intrusive::key_of_value<Key>,
                                          boost::intrusive::base_hook<Hook>,
                                          boost::intrusive::constant_time_size<false>>;

  Tree<Entry, NameOf> by_name_;
  Tree<Alias, KeyOf> by_alias_;
  std::uint64_t added_ = 0;
};

}  // namespace gyre
