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
#include "server/hub/channel_service.hpp"

namespace gyre {

template <class Schema>
class JsonDecoder;

/// An option of `override`, which is written {"value":true} so that false differs from absent.
struct OverrideValue {
  bool value = false;
};

/// The fields of the structs that both the server API and proxies use. `Visitor` derives from this
/// class, and its field() is called for one field after another until it returns true.
template <class Visitor>
class SharedFields {
 public:
  bool read_member(OverrideValue& r) { return visit("value", r.value); }

  bool read_member(SubscriptionOverride& r) {
    return visit("presence", r.presence) || visit("join_leave", r.join_leave) ||
           visit("force_push_join_leave", r.force_push_join_leave) ||
           visit("force_recovery", r.force_recovery) ||
           visit("force_positioning", r.force_positioning);
  }

  bool read_member(PublishParams& r) {
    return visit("skip_history", r.skip_history) || visit("delta", r.delta) ||
           visit("idempotency_key", r.idempotency_key) || visit("version_epoch", r.version_epoch);
  }

  bool read_member(proto::Disconnect& r) {
    return visit("code", r.code) || visit("reason", r.reason);
  }

 private:
  friend Visitor;
  friend class JsonDecoder<Visitor>;
  SharedFields() = default;

  bool visit(std::string_view name, auto& value) {
    return static_cast<Visitor*>(this)->field(name, value);
  }
};

/// Reads the JSON that an application's backend writes: its requests to the server API, and its
/// responses to proxy calls. Unknown members are skipped. Null leaves a field unchanged, except in
/// a raw field (a string_view), where null is the payload.
///
/// `Schema` derives from this class and adds a read_member() for each of its structs. If the struct
/// has a field for the reader's current key, read_member() reads the value and returns true.
template <class Schema>
class JsonDecoder : public SharedFields<Schema> {
 public:
  template <class Object>
  void read(Object& object) {
    if (json_.skip_null()) return;
    json_.enter_object();
    while (json_.next_key()) {
      if (!static_cast<Schema*>(this)->read_member(object)) json_.skip();
    }
  }

  bool field(std::string_view name, auto& value) {
    if (!json_.key_is(name)) return false;
    read(value);
    return true;
  }

 private:
  friend Schema;
  explicit JsonDecoder(proto::JsonReader& json) : json_{json} {}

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
    std::optional<OverrideValue> wrapped;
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
