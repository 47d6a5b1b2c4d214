#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "proto/json_reader.hpp"
#include "proto/messages.hpp"
#include "server/backend/json_decoder.hpp"
#include "server/client/registry.hpp"

namespace gyre::api {

inline constexpr std::size_t kClientIdBytes = 36;

// The fields of two structs that cannot list their own, as they belong to other parts of the
// server.

bool visit_fields(auto& in, ClientSelector& r) {
  return in.field("user", r.user) || in.field("client", r.client) || in.field("session", r.session);
}

bool visit_fields(auto& in, proto::StreamPosition& r) {
  return in.field("offset", r.offset) || in.field("epoch", r.epoch);
}

/// Reads JSON members into the requests of service.hpp, which list their own fields.
class RequestDecoder : public JsonDecoder<RequestDecoder> {
 public:
  explicit RequestDecoder(proto::JsonReader& json) : JsonDecoder{json} {}

  using JsonDecoder::read_member;

  bool read_member(auto& request) { return request.read_member(*this); }
  bool read_member(ClientSelector& r) { return visit_fields(*this, r); }
  bool read_member(proto::StreamPosition& r) { return visit_fields(*this, r); }

  /// Like field(), but drops what cannot be a client id: millions of empty strings fit in a field.
  bool client_ids(std::string_view name, std::vector<std::string>& ids) {
    if (!json_.key_is(name)) return false;
    if (json_.skip_null()) return true;
    ids.clear();
    json_.enter_array();
    for (std::string id; json_.next_element();) {
      if (!json_.skip_null() && json_.read(id) && id.size() == kClientIdBytes) ids.push_back(id);
    }
    return true;
  }
};

}  // namespace gyre::api
