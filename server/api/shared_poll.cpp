#include <utility>

#include "server/api/service.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/poll/shared_polls.hpp"

namespace gyre::api {
namespace {

ApiResult<proto::Publication> take_value(const Call& call, SharedPollPublishRequest& request) {
  const std::string& channel = request.channel;
  const auto options = call.options_of(channel);
  if (!options) return options.error();
  if (!(*options)->is_shared_poll())
    return call.refuse(kBadRequest, "the channel is not a shared poll", channel);
  if (!(*options)->shared_poll.publish_enabled)
    return call.refuse(kNotAvailable, "the namespace lacks shared_poll.publish_enabled", channel);
  if (!is_poll_key(request.key)) return call.refuse(kBadRequest, kPollKeyRule, channel);
  if (request.version == 0) return call.refuse(kBadRequest, "version is required", channel);
  if (request.epoch.size() > kMaxPollEpochBytes || !is_utf8(request.epoch))
    return call.bad_request("epoch must be UTF-8 of at most 1,024 bytes", channel);

  auto data = call.bytes_of(request.data);
  if (!data) return data.error();
  if (const auto error = call.check_size(data->size(), channel)) return *error;
  const ChannelRules& rules = call.node.rules();
  if (!rules.is_entry_without_data(**options, *data)) {
    if (const auto refusal = rules.check_data(**options, *data))
      return call.refuse(kBadRequest, refusal->reason, channel);
  }
  return proto::Publication{.data = std::move(*data),
                            .channel = channel,
                            .key = std::move(request.key),
                            .epoch = std::move(request.epoch),
                            .version = request.version};
}

}  // namespace

Async<ApiResult<Done>> shared_poll_publish(Call call, SharedPollPublishRequest request) {
  const auto value = take_value(call, request);
  if (!value) co_return value.error();
  if (call.node.hub.must_wait(call.loop, request.channel))
    co_await call.node.hub.room(call.loop, request.channel);
  auto publishing = call.node.polls.publish(call.loop, *value);
  const auto published = co_await publishing;
  if (!published) co_return call.fail(published.error(), request.channel);
  co_return Done{};
}

}  // namespace gyre::api
