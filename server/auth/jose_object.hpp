#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/json_reader.hpp"

namespace gyre {

/// A JSON object read by the rules that JWS, JWT and JWK share (section 4 of RFC 7515, 7519 and
/// 7517): names are case-sensitive, and none may occur twice.
///
/// The first problem is written to `error` and stays there, so one check at the end is enough. An
/// object that cannot be read has no members, and a member of the wrong type reads as absent.
///
/// Ownership: borrows the text and `error`, as do the objects nested in it.
class JoseObject {
 public:
  using Members = std::map<std::string, std::string_view, std::less<>>;

  /// With `any_case`, the object's own names are turned to lower case as they are read.
  enum class Names { exact, any_case };

  /// `noun` is what messages call a member, such as "claim".
  JoseObject(std::string_view json, std::string_view noun, std::string& error,
             Names names = Names::exact);

  /// Each name, with the JSON text of its value.
  const Members& members() const { return members_; }

  /// The JSON text of a member, which may be `null`. Empty if there is no such member.
  std::string_view raw(std::string_view name) const;

  /// Whether the member is present and not null.
  bool has_value(std::string_view name) const;

  /// A string, a number or a boolean. Null counts as absent.
  template <class T>
  std::optional<T> get(std::string_view name) const {
    return has_value(name) ? get_non_null<T>(name) : std::nullopt;
  }

  /// The same, but null is a value of the wrong type.
  template <class T>
  std::optional<T> get_non_null(std::string_view name) const {
    if (!members_.contains(name)) return std::nullopt;
    proto::JsonReader json{raw(name)};
    if (T value{}; json.read(value)) return value;
    report_malformed(name, json.error().cause);
    return std::nullopt;
  }

  // Each of these is empty if the member is absent or null.
  std::string string(std::string_view name) const { return get<std::string>(name).value_or(""); }
  std::vector<std::string> strings(std::string_view name) const;
  JoseObject object(std::string_view name) const;

  /// How messages name a member: `claim "subs"."news"`.
  std::string describe(std::string_view name) const;

  void report_malformed(std::string_view name, std::string_view cause) const;

 private:
  JoseObject(std::string prefix, std::string& error) : prefix_{std::move(prefix)}, error_{error} {}

  /// False if `json` is not an object.
  bool read_members(std::string_view json, Names names = Names::exact);
  void report(std::string problem) const;

  Members members_;
  std::string prefix_;  // What describe() puts before a name.
  std::string& error_;
};

}  // namespace gyre
