#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/api/request_decoder.hpp"
#include "server/api/service.hpp"

namespace gyre::api {

/// A field of a request, as RequestDecoder reads it.
struct Field {
  enum class Type {
    any,
    boolean,
    int32,
    int64,
    uint32,
    uint64,
    string,
    strings,
    string_map,
    object
  };

  std::string_view name;
  Type type = Type::any;
  std::vector<Field> members;  ///< Of an object.
};

/// Takes RequestDecoder's place in a request's read_member(), and records the fields that it names.
class FieldLister : public SharedFields<FieldLister> {
 public:
  template <class Request>
  static std::vector<Field> list() {
    FieldLister lister;
    Request request;
    if constexpr (std::same_as<Request, BroadcastRequest>) lister.add("channels", Type::strings);
    lister.read_member(request);
    return std::move(lister.fields_);
  }

  using SharedFields::read_member;

  bool read_member(auto& request) { return request.read_member(*this); }
  bool read_member(ClientSelector& r) { return visit_fields(*this, r); }
  bool read_member(proto::StreamPosition& r) { return visit_fields(*this, r); }

  bool field(std::string_view name, std::string_view& /*json*/) { return add(name, Type::any); }
  bool field(std::string_view name, bool& /*value*/) { return add(name, Type::boolean); }
  bool field(std::string_view name, std::int32_t& /*value*/) { return add(name, Type::int32); }
  bool field(std::string_view name, std::int64_t& /*value*/) { return add(name, Type::int64); }
  bool field(std::string_view name, std::uint32_t& /*value*/) { return add(name, Type::uint32); }
  bool field(std::string_view name, std::uint64_t& /*value*/) { return add(name, Type::uint64); }
  bool field(std::string_view name, std::string& /*value*/) { return add(name, Type::string); }
  bool field(std::string_view name, proto::StringMap& /*value*/) {
    return add(name, Type::string_map);
  }
  bool field(std::string_view name, std::optional<bool>& /*value*/) {
    return add(name, Type::object, list<OverrideValue>());
  }
  template <class Object>
  bool field(std::string_view name, std::optional<Object>& /*value*/) {
    return add(name, Type::object, list<Object>());
  }
  bool field(std::string_view name, SubscriptionOverride& /*value*/) {
    return add(name, Type::object, list<SubscriptionOverride>());
  }
  bool client_ids(std::string_view name, std::vector<std::string>& /*ids*/) {
    return add(name, Type::strings);
  }

 private:
  using Type = Field::Type;

  FieldLister() = default;

  /// Returns false, so that read_member() goes on to the next field.
  bool add(std::string_view name, Type type, std::vector<Field> members = {}) {
    fields_.push_back({name, type, std::move(members)});
    return false;
  }

  std::vector<Field> fields_;
};

}  // namespace gyre::api
