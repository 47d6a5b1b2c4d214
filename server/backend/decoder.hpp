#pragma once

#include <concepts>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/json_reader.hpp"
#include "proto/messages.hpp"
#include "server/auth/grant.hpp"
#include "server/hub/channels.hpp"

namespace gyre {

/// Reads the JSON that an application's backend writes, in calls of the server API and in answers
/// to ours. Unknown members are skipped, and null leaves a field as it is, except a raw one
/// (a string_view): there it is the payload.
///
/// `Schema` derives from it, and has a member_of() for each struct of its own. That reads the
/// current member if the struct has it, and says whether it does.
template <class Schema>
class Decoder {
 public:
  template <class Object>
  void read(Object& object) {
    if (json_.skip_null()) return;
    json_.enter_object();
    while (json_.next_key()) {
      if (!static_cast<Schema*>(this)->member_of(object)) json_.skip();
    }
  }

  /// An option of `override`, which is written {"value":true} so that false differs from absent.
  struct BoolValue {
    bool value = false;
  };

  bool member_of(BoolValue& r) { return field("value", r.value); }

  bool member_of(SubscriptionOverride& r) {
    return field("presence", r.presence) || field("join_leave", r.join_leave) ||
           field("force_push_join_leave", r.force_push_join_leave) ||
           field("force_recovery", r.force_recovery) ||
           field("force_positioning", r.force_positioning);
  }

  bool member_of(PublishWishes& r) {
    return field("skip_history", r.skip_history) || field("delta", r.delta) ||
           field("idempotency_key", r.idempotency_key) || field("version_epoch", r.version_epoch);
  }

  bool member_of(proto::Disconnect& r) {
    return field("code", r.code) || field("reason", r.reason);
  }

 protected:
  bool field(std::string_view name, auto& value) {
    if (!json_.key_is(name)) return false;
    read(value);
    return true;
  }

 private:
  friend Schema;
  explicit Decoder(proto::JsonReader& json) : json_{json} {}

  void read(std::string_view& raw) { json_.read_raw(raw); }

  template <class Scalar>
    requires std::integral<Scalar> || std::same_as<Scalar, std::string>
  void read(Scalar& value) {
    if (!json_.skip_null()) json_.read(value);
  }

  template <class Object>
  void read(std::optional<Object>& object) {
    if (!json_.skip_null()) read(object.emplace());
  }

  void read(std::optional<bool>& option) {
    std::optional<BoolValue> wrapped;
    read(wrapped);
    if (wrapped) option = wrapped->value;
  }

  void read(std::vector<std::string>& list) {
    if (json_.skip_null()) return;
    list.clear();
    json_.enter_array();
    while (json_.next_element()) read(list.emplace_back());
  }

  template <class Value>
  void read(std::map<std::string, Value>& map) {
    if (json_.skip_null()) return;
    json_.enter_object();
    while (json_.next_key()) read(map[std::string{json_.key()}]);
  }

  proto::JsonReader& json_;
};

}  // namespace gyre
