#include "server/backend/proxy_response.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "proto/codes.hpp"
#include "server/auth/restrictions.hpp"
#include "server/auth/server_filters.hpp"
#include "server/backend/json_decoder.hpp"
#include "server/backend/json_or_base64.hpp"
#include "server/backend/redacted_body.hpp"

namespace gyre {
namespace {

// A result as the backend wrote it, before its payloads are decoded.
template <class Response>
struct Encoded {
  Response result;
  JsonOrBase64 info;
  JsonOrBase64 data;
};

using EncodedChannel = Encoded<ConnectResponse::Channel>;

template <>
struct Encoded<ConnectResponse> {
  ConnectResponse result;
  JsonOrBase64 info;
  JsonOrBase64 data;
  std::vector<std::string> channels;
  std::map<std::string, EncodedChannel> subs;
};

template <class Response>
struct ResponseBody {
  std::optional<Encoded<Response>> result;
  std::optional<proto::Error> error;
  std::optional<proto::Disconnect> disconnect;
  bool is_empty = true;
  bool has_miscased_key = false;  // One of those three keys in another case, such as "Error".
};

class ResponseDecoder : public JsonDecoder<ResponseDecoder> {
 public:
  explicit ResponseDecoder(proto::JsonReader& json) : JsonDecoder{json} {}

  using JsonDecoder::read_member;

  template <class Response>
  bool read_member(ResponseBody<Response>& r) {
    r.is_empty = false;
    if (json_.skip_null()) return true;
    if (json_.key() == "result") return field("result", r.result);
    if (json_.key() == "error") return field("error", r.error);
    if (json_.key() == "disconnect") return field("disconnect", r.disconnect);
    r.has_miscased_key |=
        json_.key_is("result") || json_.key_is("error") || json_.key_is("disconnect");
    return false;
  }

  bool read_member(proto::Error& r) {
    return field("code", r.code) || field("message", r.message) || field("temporary", r.temporary);
  }

  bool read_member(Encoded<ConnectResponse>& r) {
    return field("user", r.result.user) || expiry(r.result.expire_at) || info(r) || data(r) ||
           meta(r.result.meta) || field("channels", r.channels) || field("subs", r.subs) ||
           caps(r.result) || misplaced_filter();
  }

  bool read_member(EncodedChannel& r) {
    return info(r) || data(r) || grant(r.result.grant) ||
           field("cache_recover", r.result.cache_recover);
  }

  bool read_member(Encoded<ConnectionRefreshResponse>& r) {
    return refresh(r) || meta(r.result.meta) || caps(r.result) || field("subs", r.result.subs) ||
           misplaced_filter();
  }

  bool read_member(Encoded<SubRefreshResponse>& r) {
    return refresh(r) || read_member(r.result.grants);
  }
  bool read_member(RenewedGrants& r) { return allow_and_filter(r); }

  bool read_member(Encoded<SubscriptionGrant>& r) { return info(r) || data(r) || grant(r.result); }

  bool read_member(Encoded<PublishResponse>& r) {
    return data(r) || field("tags", r.result.tags) || field("version", r.result.version) ||
           read_member(r.result.params);
  }

  bool read_member(Encoded<MapChangeResponse>& r) {
    MapWriteOptions& options = r.result.options;
    return data(r) || field("key", r.result.key) || field("tags", r.result.tags) ||
           key_mode(options.key_mode) || field("idempotency_key", options.idempotency_key) ||
           field("delta", options.delta) || field("version", options.version) ||
           field("version_epoch", options.version_epoch);
  }

  bool read_member(Encoded<proto::RPCResult>& r) { return data(r); }

  /// What is wrong with the result's `caps`, `allow` or `server_tags_filter`, or empty.
  const std::string& problem() const { return problem_; }

 private:
  bool grant(SubscriptionGrant& r) {
    return expiry(r.expire_at) || field("override", r.override) || allow_and_filter(r);
  }
  bool refresh(auto& r) {
    return field("expired", r.result.expired) || expiry(r.result.expire_at) || info(r);
  }

  bool key_mode(KeyMode& mode) {
    std::string name;
    if (!field("key_mode", name)) return false;
    mode = key_mode_named(name).value_or(KeyMode::any);
    return true;
  }

  bool caps(auto& r) { return parsed("caps", &ChannelCapabilities::parse, r.caps); }
  bool allow_and_filter(auto& r) {
    return parsed("allow", &CapabilitySet::parse, r.allow) ||
           parsed(kServerTagsFilter, &parse_server_filter, r.server_filter);
  }

  // Reads a member with `parse`, which takes its JSON text. Null leaves `value` unchanged.
  bool parsed(std::string_view name, auto parse, auto& value) {
    std::string_view raw;
    if (!field(name, raw)) return false;
    if (raw == "null") return true;
    if (auto result = parse(raw)) {
      value = std::move(*result);
    } else {
      problem_ = std::string{name} + " is malformed: " + result.error();
    }
    return true;
  }

  bool misplaced_filter() {
    std::string_view raw;
    if (!field(kServerTagsFilter, raw)) return false;
    if (raw != "null") problem_ = "server_tags_filter names no channel; put it in an entry of subs";
    return true;
  }

  bool info(auto& r) { return field("info", r.info.json) || field("b64info", r.info.base64); }
  bool data(auto& r) { return field("data", r.data.json) || field("b64data", r.data.base64); }

  // A negative time means no expiry, rather than one that is long past.
  bool expiry(std::int64_t& time) {
    if (!field("expire_at", time)) return false;
    time = std::max<std::int64_t>(time, 0);
    return true;
  }

  bool meta(std::string& kept) {
    std::string_view raw;
    if (!field("meta", raw)) return false;
    kept = raw;
    return true;
  }

  std::string problem_;
};

ProxyError malformed(std::string_view body, std::string_view problem) {
  return ProxyError::unusable("it answered with " + redact_body(body) + ": " +
                              std::string{problem});
}

// Decodes the payloads of a result, and keeps the error if one is invalid or too large.
class PayloadDecoder {
 public:
  explicit PayloadDecoder(std::size_t max_info_bytes) : max_info_bytes_{max_info_bytes} {}

  ConnectResponse operator()(Encoded<ConnectResponse>& encoded) {
    ConnectResponse& response = encoded.result;
    response.info = info_bytes(encoded.info);
    response.data = bytes(encoded.data);
    for (const std::string& name : encoded.channels) response.channels[name] = {};
    for (auto& [name, channel] : encoded.subs) {
      channel.result.grant.info = info_bytes(channel.info);
      channel.result.grant.data = bytes(channel.data);
      response.channels[name] = std::move(channel.result);
    }
    return std::move(response);
  }

  template <class Response>
    requires requires(Response published) { published.tags; }
  Response operator()(Encoded<Response>& encoded) {
    if (!encoded.data.json.empty()) encoded.data.base64.clear();  // Here JSON wins over base64.
    encoded.result.data = bytes(encoded.data);
    return std::move(encoded.result);
  }

  template <class Response>
  Response operator()(Encoded<Response>& encoded) {
    if constexpr (requires { encoded.result.info; }) encoded.result.info = info_bytes(encoded.info);
    if constexpr (requires { encoded.result.data; }) encoded.result.data = bytes(encoded.data);
    return std::move(encoded.result);
  }

  std::optional<ProxyError> error;

 private:
  std::string bytes(const JsonOrBase64& payload) {
    auto decoded = payload.bytes();
    if (decoded) return std::move(*decoded);
    error = ProxyError::unusable(std::string{decoded.error().reason});
    return {};
  }

  // An info is sent to others with every join and publication, so it has a publication's limit.
  std::string info_bytes(const JsonOrBase64& payload) {
    std::string info = bytes(payload);
    if (info.size() > max_info_bytes_) {
      error = ProxyError::unusable("an info is over channel.max_publication_size",
                                   proto::errors::too_large);
    }
    return info;
  }

  const std::size_t max_info_bytes_;
};

}  // namespace

template <class Response>
ProxyResult<Response> parse_proxy_response(std::string_view body, std::size_t max_info_bytes) {
  proto::JsonReader json{body};
  ResponseDecoder decoder{json};
  ResponseBody<Response> parsed;
  // Null would be read as an empty object, and an empty object allows a subscribe.
  if (json.peek() != proto::JsonReader::Type::object) json.fail("expected an object");
  decoder.read(parsed);
  if (!json.finish()) return malformed(body, json.error().describe());

  if (parsed.disconnect)
    return ProxyError{ProxyError::Kind::refused, *parsed.disconnect, "it refused"};
  if (parsed.error) {
    // A client could take an error reply with the code 0 for a success.
    if (parsed.error->code == 0) return malformed(body, "an error needs a code");
    return ProxyError{ProxyError::Kind::refused, *parsed.error, "it refused"};
  }
  if (parsed.is_empty) return std::optional<Response>{};
  if (parsed.has_miscased_key) {
    return malformed(body, "write result, error and disconnect in lower case");
  }
  if (!parsed.result) {
    return malformed(body, "expected an object under result, error or disconnect");
  }
  if (!decoder.problem().empty()) {
    return ProxyError::unusable("in its result, " + decoder.problem(),
                                proto::errors::permission_denied);
  }

  PayloadDecoder decode_payloads{max_info_bytes};
  std::optional<Response> result = decode_payloads(*parsed.result);
  if (decode_payloads.error) return std::move(*decode_payloads.error);
  return result;
}

template ProxyResult<ConnectResponse> parse_proxy_response(std::string_view, std::size_t);
template ProxyResult<ConnectionRefreshResponse> parse_proxy_response(std::string_view, std::size_t);
template ProxyResult<SubRefreshResponse> parse_proxy_response(std::string_view, std::size_t);
template ProxyResult<SubscriptionGrant> parse_proxy_response(std::string_view, std::size_t);
template ProxyResult<PublishResponse> parse_proxy_response(std::string_view, std::size_t);
template ProxyResult<MapChangeResponse> parse_proxy_response(std::string_view, std::size_t);
template ProxyResult<proto::RPCResult> parse_proxy_response(std::string_view, std::size_t);

}  // namespace gyre
