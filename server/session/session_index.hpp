#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include <boost/intrusive/set.hpp>

namespace gyre {

class Session;

/// Finds the sessions of one loop by user and client id, and by alias. An alias is another name
/// that leads to a session: its session id, or the `jti` of a token that it holds.
///
/// Both indexes are trees whose links are in the entries. So they never rehash, and a walk can
/// resume after a key whatever has come or gone meanwhile.
///
/// Threads: its loop's. Ownership: borrows the sessions.
class SessionIndex {
  using Hook =
      boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>,
                                      boost::intrusive::optimize_size<true>>;

 public:
  /// A user, and a client id.
  using Name = std::pair<std::string_view, std::string_view>;

  /// It leaves the index when it is destroyed, which must not be after its session.
  struct Alias : Hook {
    std::size_t hash = 0;
    Session* session = nullptr;
  };

  /// The base of Session. Its user must not change while it is in the index.
  class Entry : public Hook {
   private:
    friend class SessionIndex;

    std::uint64_t number_ = 0;
    std::unique_ptr<Alias> session_id_alias_;
  };

  void add(Session& session);
  /// Null for an empty name. An alias leads nowhere while its session is not in the index.
  [[nodiscard]] std::unique_ptr<Alias> add_alias(Session& session, std::string_view name);

  /// How many sessions have ever been added.
  std::uint64_t added() const { return added_; }
  /// Whether the session is in the index, and was one of the first `count` to be added.
  static bool is_among_first(const Entry& session, std::uint64_t count) {
    return session.is_linked() && session.number_ <= count;
  }

  // Each of these returns null if there is no such session.

  Session* find(Name name);
  Session* first_after(Name name);
  /// The next session that may have the alias: two names can have the same hash. `previous` is
  /// null for the first, and need not exist any more.
  Session* next_with_alias(std::string_view name, const Session* previous) const;

 private:
  struct NameOf {
    using type = Name;
    Name operator()(const Entry& entry) const;
  };
  struct KeyOf {
    using type = std::pair<std::size_t, std::uintptr_t>;
    static type key(std::size_t hash, const Session* session) {
      return {hash, reinterpret_cast<std::uintptr_t>(session)};
    }
    type operator()(const Alias& alias) const { return key(alias.hash, alias.session); }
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
