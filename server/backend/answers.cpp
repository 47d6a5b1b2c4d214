#include "server/backend/answers.hpp"

#include <algorithm>
#include <type_traits>
#include <utility>
#include <vector>

#include "proto/codes.hpp"
#include "server/backend/decoder.hpp"
#include "server/backend/payload.hpp"

namespace gyre {
namespace {

// A result as it is written, with its payloads still to be decoded.
template <class Result>
struct Written {
  Result result;
  Payload info;
  Payload data;
};

using WrittenChannel = Written<ConnectAnswer::Channel>;

template <>
struct Written<ConnectAnswer> {
  ConnectAnswer result;
  Payload info;
  Payload data;
  std::vector<std::string> channels;
  std::map<std::string, WrittenChannel> subs;
};

template <class Result>
struct Body {
  std::optional<Written<Result>> result;
  std::optional<proto::Error> error;
  std::optional<proto::Disconnect> disconnect;
};

class AnswerDecoder : public Decoder<AnswerDecoder> {
 public:
  explicit AnswerDecoder(proto::JsonReader& json) : Decoder{json} {}

  using Decoder::member_of;

  template <class Result>
  bool member_of(Body<Result>& r) {
    return field("result", r.result) || field("error", r.error) ||
           field("disconnect", r.disconnect);
  }

  bool member_of(proto::Error& r) {
    return field("code", r.code) || field("message", r.message) || field("temporary", r.temporary);
  }

  bool member_of(Written<ConnectAnswer>& r) {
    return field("user", r.result.user) || expiry(r.result.expire_at) || info(r) || data(r) ||
           meta(r.result.meta) || field("channels", r.channels) || field("subs", r.subs);
  }

  bool member_of(WrittenChannel& r) {
    return info(r) || data(r) || field("override", r.result.grant.override) ||
           field("cache_recover", r.result.cache_recover);
  }

  bool member_of(Written<RefreshAnswer>& r) {
    return field("expired", r.result.expired) || expiry(r.result.expire_at) || info(r) ||
           meta(r.result.meta);
  }

  bool member_of(Written<SubscriptionGrant>& r) {
    return info(r) || data(r) || expiry(r.result.expire_at) || field("override", r.result.override);
  }

  bool member_of(Written<PublishAnswer>& r) {
    return data(r) || field("tags", r.result.tags) || field("version", r.result.version) ||
           member_of(r.result.wishes);
  }

  bool member_of(Written<proto::RPCResult>& r) { return data(r); }

 private:
  bool info(auto& r) { return field("info", r.info.json) || field("b64info", r.info.base64); }
  bool data(auto& r) { return field("data", r.data.json) || field("b64data", r.data.base64); }

  // A negative time counts as none, not as one long past.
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
};

// Decodes payloads into their results, and remembers if one was flawed.
class Unpacker {
 public:
  ConnectAnswer operator()(Written<ConnectAnswer>& written) {
    ConnectAnswer& answer = written.result;
    answer.info = bytes(written.info);
    answer.data = bytes(written.data);
    for (const std::string& name : written.channels) answer.channels[name] = {};
    for (auto& [name, channel] : written.subs) {
      channel.result.grant.info = bytes(channel.info);
      channel.result.grant.data = bytes(channel.data);
      answer.channels[name] = std::move(channel.result);
    }
    return std::move(answer);
  }

  PublishAnswer operator()(Written<PublishAnswer>& written) {
    if (!written.data.json.empty()) written.data.base64.clear();  // Only here does JSON win.
    written.result.data = bytes(written.data);
    return std::move(written.result);
  }

  template <class Result>
  Result operator()(Written<Result>& written) {
    if constexpr (requires { written.result.info; }) written.result.info = bytes(written.info);
    if constexpr (requires { written.result.data; }) written.result.data = bytes(written.data);
    return std::move(written.result);
  }

  std::string_view flaw;

 private:
  std::string bytes(const Payload& payload) {
    auto decoded = payload.bytes();
    if (decoded) return std::move(*decoded);
    flaw = decoded.error().reason;
    return {};
  }
};

}  // namespace

Rebuff no_answer(std::string reason) {
  return {Rebuff::Kind::no_answer, proto::errors::internal_server_error, std::move(reason)};
}

template <class Result>
Decision<Result> read_decision(std::string_view body) {
  proto::JsonReader json{body};
  Body<Result> written;
  // Null would pass for an empty object, which allows a subscribe.
  if (json.peek() != proto::JsonReader::Type::object) json.fail("expected an object");
  AnswerDecoder{json}.read(written);
  if (!json.finish()) return no_answer("its answer is malformed: " + json.error().describe());

  if constexpr (!std::is_same_v<Result, RefreshAnswer>) {
    if (written.disconnect) return Rebuff{Rebuff::Kind::refused, *written.disconnect, "it refused"};
    if (written.error) return Rebuff{Rebuff::Kind::refused, *written.error, "it refused"};
  }
  if (!written.result) return std::optional<Result>{};

  Unpacker unpack;
  std::optional<Result> result = unpack(*written.result);
  if (unpack.flaw.empty()) return result;
  return Rebuff{Rebuff::Kind::unusable, proto::errors::internal_server_error,
                std::string{unpack.flaw}};
}

template Decision<ConnectAnswer> read_decision(std::string_view);
template Decision<RefreshAnswer> read_decision(std::string_view);
template Decision<SubscriptionGrant> read_decision(std::string_view);
template Decision<PublishAnswer> read_decision(std::string_view);
template Decision<proto::RPCResult> read_decision(std::string_view);

}  // namespace gyre
