#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "proto/messages.hpp"
#include "server/auth/grant.hpp"
#include "server/runtime/async.hpp"

// An order is something that the server does to clients unasked, usually for the server API.

namespace gyre {

class Client;

/// Selects the connections of `user`, or the anonymous ones if that is empty. Each other member
/// that is set narrows the selection.
struct ClientSelector {
  std::string user;
  std::string client;
  std::string session;
  std::vector<std::string> except;  ///< Client ids.
  bool any_user = false;            ///< Ignores `user`.

  // These two are not sent to other nodes.

  /// Only the connections that began by this time, in Unix milliseconds.
  std::optional<std::int64_t> connected_by_ms;
  /// Only the connections that hold a token with this `jti`.
  std::string token;
};

struct SubscribeOrder {
  std::string channel;
  SubscriptionGrant grant;
  std::optional<proto::StreamPosition> recover_since;
};

struct RefreshOrder {
  bool expired = false;
  std::int64_t expire_at = 0;  ///< Unix seconds; 0 means never.
  std::string info;
};

/// An order that is being carried out. All that works on it shares this object, and the order is
/// complete when the last owner releases it.
///
/// Threads: any.
class PendingOrder {
 public:
  /// `done` is given false if fail() has been called.
  explicit PendingOrder(Completion<bool> done) : done_{std::move(done)} {}
  PendingOrder(const PendingOrder&) = delete;
  PendingOrder& operator=(const PendingOrder&) = delete;
  ~PendingOrder() { done_(!failed_); }

  void fail() { failed_ = true; }

 private:
  Completion<bool> done_;
  std::atomic<bool> failed_ = false;
};

// Each of these carries an order out for one connected client, on its loop.

Async<> subscribe_by_order(Client& client, SubscribeOrder order,
                           std::shared_ptr<PendingOrder> pending);
Async<> unsubscribe_by_order(Client& client, std::string channel,
                             std::shared_ptr<PendingOrder> pending);
void refresh_by_order(Client& client, const RefreshOrder& order);

}  // namespace gyre
