#include "server/http/message.hpp"

#include <algorithm>

#include <boost/beast/core/string.hpp>
#include <boost/beast/http/status.hpp>

#include "server/net/socket.hpp"
#include "util/percent_decoding.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

using boost::beast::iequals;

std::string_view status_text(int status) {
  return obsolete_reason(boost::beast::http::int_to_status(static_cast<unsigned>(status)));
}

}  // namespace

void HttpHeaders::add(std::string_view name, std::string_view value) {
  fields_.push_back({text_.size(), name.size(), value.size()});
  text_.append(name).append(value);
}

void HttpHeaders::clear() {
  text_.clear();
  fields_.clear();
}

std::optional<std::string_view> HttpHeaders::value_if_named(const Field& field,
                                                            std::string_view name) const {
  if (field.name_size != name.size()) return {};
  const std::string_view text = std::string_view{text_}.substr(field.start);
  if (!iequals(text.substr(0, name.size()), name)) return {};
  return text.substr(field.name_size, field.value_size);
}

std::string_view HttpHeaders::get(std::string_view name) const {
  for (const Field& field : fields_) {
    if (const auto value = value_if_named(field, name)) return *value;
  }
  return {};
}

std::vector<std::string_view> HttpHeaders::all(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const Field& field : fields_) {
    if (const auto value = value_if_named(field, name)) values.push_back(*value);
  }
  return values;
}

std::size_t HttpHeaders::count(std::string_view name) const {
  const auto is_named = [&](const Field& field) { return value_if_named(field, name).has_value(); };
  return static_cast<std::size_t>(std::ranges::count_if(fields_, is_named));
}

std::vector<std::string_view> HttpHeaders::list(std::string_view name) const {
  std::vector<std::string_view> items;
  for (std::string_view rest : all(name)) {
    while (!rest.empty()) items.push_back(trim(take_until(",", rest)));
  }
  return items;
}

bool HttpHeaders::list_contains(std::string_view name, std::string_view item) const {
  for (const Field& field : fields_) {
    for (std::string_view rest = value_if_named(field, name).value_or(""); !rest.empty();) {
      if (iequals(trim(take_until(",", rest)), item)) return true;
    }
  }
  return false;
}

std::string HttpRequest::query_parameter(std::string_view name) const {
  return query_value(query, name);
}

std::string HttpRequest::peer_address() const {
  return socket != nullptr ? socket->peer_address() : std::string{};
}

HttpResponse HttpResponse::plain(int status) {
  return text(status, std::string{status_text(status)} + '\n');
}

HttpResponse HttpResponse::overloaded(std::string_view reason) {
  HttpResponse response = text(503, std::string{reason} + '\n');
  response.headers = {{"Retry-After", "1"}, {"Connection", "close"}};
  return response;
}

void HttpResponse::append_head(std::string& out) const {
  out.append("HTTP/1.1 ").append(std::to_string(status)).append(" ");
  out.append(status_text(status)).append("\r\n");
  if (!content_type.empty()) out.append("Content-Type: ").append(content_type).append("\r\n");
  for (const auto& [name, value] : headers) {
    if (value.find_first_of("\r\n") != std::string::npos) continue;
    out.append(name).append(": ").append(value).append("\r\n");
  }
}

void HttpResponse::append_sized_body(std::string& out) const {
  out.append("Content-Length: ").append(std::to_string(body.size())).append("\r\n\r\n") += body;
}

}  // namespace gyre
