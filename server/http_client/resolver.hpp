#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/http_client/client.hpp"

namespace gyre {

/// Finds hosts' addresses. Each name is looked up on a thread of its own, so a slow one holds up
/// no other. All who ask meanwhile share that lookup, and its answer is kept for a short time.
///
/// Threads: the one that `post` leads to, except where marked.
class Resolver {
 public:
  using Answer = Expected<std::vector<std::string>, HttpClient::Error>;
  /// Is told the answer, unless its owner has dropped it by then.
  using Waiter = std::shared_ptr<Completion<const Answer&>>;
  /// Hands a task from any thread to the resolver's.
  using Post = std::function<void(std::function<void()>)>;
  /// Blocks. It may still be running when the resolver is gone.
  using Lookup = std::function<Answer(const std::string& host)>;

  static constexpr std::size_t kMaxLookups = 32;  ///< At once; further new names fail.
  static constexpr std::size_t kMaxNames = 256;
  static constexpr Duration kKeepAddresses = std::chrono::seconds{5};
  static constexpr Duration kKeepFailure = std::chrono::milliseconds{500};

  Resolver(const Clock& clock, Post post, Lookup lookup = ask_system);
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;
  ~Resolver();

  /// An address stands for itself. `waiter` may be told before this returns.
  void resolve(const std::string& host, const Waiter& waiter);

  /// Any thread. `post` is not called once this has returned, so lookups go unanswered.
  void stop();

 private:
  struct Mailbox;
  struct Name {
    std::optional<Answer> answer;  // The last.
    TimePoint expiry;
    bool pending = false;
    std::vector<Waiter::weak_type> waiters;
  };

  static Answer ask_system(const std::string& host);

  bool start_lookup(const std::string& host);
  void on_answer(const std::string& host, const Answer& answer);

  const Clock& clock_;
  Lookup lookup_;
  std::shared_ptr<Mailbox> mailbox_;
  std::map<std::string, Name> names_;
  std::size_t lookups_ = 0;
};

}  // namespace gyre
