#include "server/auth/jose_object.hpp"

#include "util/strings.hpp"
#include "util/utf8.hpp"

namespace gyre {

JoseObject::JoseObject(std::string_view json, std::string_view noun, std::string& error,
                       Names names)
    : JoseObject{std::string{noun} + ' ', error} {
  if (!is_utf8(json) || !read_members(json, names)) {
    report("the " + std::string{noun} + "s are not a JSON object in UTF-8");
  }
}

bool JoseObject::read_members(std::string_view json, Names names) {
  proto::JsonReader reader{json};
  reader.enter_object();
  while (reader.next_key()) {
    const auto [member, is_new] = members_.try_emplace(
        names == Names::exact ? std::string{reader.key()} : lower(reader.key()));
    if (!is_new) report(describe(member->first) + " occurs twice");
    reader.read_raw(member->second);
  }
  if (!reader.finish()) members_.clear();
  return reader.ok();
}

std::string_view JoseObject::raw(std::string_view name) const {
  const auto found = members_.find(name);
  return found == members_.end() ? std::string_view{} : found->second;
}

bool JoseObject::has_value(std::string_view name) const {
  const std::string_view value = raw(name);
  return !value.empty() && value != "null";
}

std::vector<std::string> JoseObject::strings(std::string_view name) const {
  if (!has_value(name)) return {};
  std::vector<std::string> items;
  proto::JsonReader json{raw(name)};
  json.enter_array();
  while (json.next_element()) {
    if (!json.skip_null()) json.read(items.emplace_back());
  }
  if (json.ok()) return items;
  report_malformed(name, json.error().cause);
  return {};
}

JoseObject JoseObject::object(std::string_view name) const {
  if (!has_value(name)) return {std::string{}, error_};
  JoseObject nested{describe(name) + '.', error_};
  if (!nested.read_members(raw(name))) report_malformed(name, "expected an object");
  return nested;
}

std::string JoseObject::describe(std::string_view name) const { return prefix_ + quote(name); }

void JoseObject::report_malformed(std::string_view name, std::string_view cause) const {
  report(describe(name).append(" is malformed: ").append(cause));
}

void JoseObject::report(std::string problem) const {
  if (error_.empty()) error_ = std::move(problem);
}

}  // namespace gyre
