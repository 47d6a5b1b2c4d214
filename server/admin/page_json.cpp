#include "server/admin/page_json.hpp"

#include <cstddef>
#include <string_view>

#include "server/api/call.hpp"
#include "server/api/responses.hpp"
#include "util/base64.hpp"
#include "util/utf8.hpp"

namespace gyre::admin {
namespace {

constexpr std::size_t kMaxDataBytes = std::size_t{16} << 10;
constexpr std::size_t kMaxInfoBytes = 1024;
constexpr std::size_t kMaxTagBytes = std::size_t{16} << 10;

void write_truncated(proto::JsonWriter& json, std::string_view bytes, std::size_t max_bytes) {
  json.begin_object().key("size").number(bytes.size());
  json.key("cut").boolean(bytes.size() > max_bytes);
  if (is_utf8(bytes)) {
    json.key("text").string(utf8_prefix(bytes, max_bytes));
  } else {
    json.key("base64").string(base64_encode(bytes.substr(0, max_bytes)));
  }
  json.end_object();
}

}  // namespace

void write_for_page(proto::JsonWriter& json, const proto::ClientInfo& client) {
  json.begin_object().key("user").string(client.user).key("client").string(client.client);
  if (!client.conn_info.empty()) {
    write_truncated(json.key("conn_info"), client.conn_info, kMaxInfoBytes);
  }
  if (!client.chan_info.empty()) {
    write_truncated(json.key("chan_info"), client.chan_info, kMaxInfoBytes);
  }
  json.end_object();
}

void write_for_page(proto::JsonWriter& json, const proto::Publication& publication) {
  write_truncated(json.begin_object().key("data"), *publication.data, kMaxDataBytes);
  if (!publication.key.empty()) json.key("key").string(publication.key);
  if (publication.removed) json.key("removed").boolean(true);
  if (publication.offset != 0) json.key("offset").number(publication.offset);
  if (publication.info) write_for_page(json.key("info"), *publication.info);

  json.key("tag_count").number(publication.tags->size()).key("tags").begin_array();
  for (std::size_t bytes = 0; const auto& [name, value] : *publication.tags) {
    const std::string_view shown_name = api::abridged(name);
    const std::string_view shown_value = api::abridged(value);
    bytes += shown_name.size() + shown_value.size() + sizeof R"(["",""])";
    if (bytes > kMaxTagBytes) break;
    json.begin_array().string(shown_name).string(shown_value).end_array();
  }
  json.end_array().end_object();
}

HttpResponse view_response(const ViewResult& result) {
  HttpResponse response = result ? HttpResponse::json(R"({"result":)" + *result + '}')
                                 : api::result_response(result.error());
  if (!result) response.status = result.error().http_status;
  response.headers = {{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}};
  return response;
}

}  // namespace gyre::admin
