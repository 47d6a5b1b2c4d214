#include "config/schema/assign.hpp"

#include <algorithm>
#include <cassert>
#include <cctype>
#include <set>

#include "config/schema/lookalikes.hpp"
#include "config/schema/text.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

using Kind = Value::Kind;
using List = std::vector<std::string>;
using Entry = StringMap::value_type;

std::optional<Entry> entry_of_member(const Value& member) {
  if (member.is_container()) return std::nullopt;
  return Entry{lower(member.key), member.text};
}

std::optional<Entry> entry_of_item(const Value& item) {
  Entry entry;
  std::set<std::string> unseen{"key", "value"};
  for (const Value& field : item.children) {
    const std::string name = lower(field.key);
    if (field.is_container() || unseen.erase(name) == 0) return std::nullopt;
    (name == "key" ? entry.first : entry.second) = field.text;
  }
  if (entry.first.empty()) return std::nullopt;
  return entry;
}

/// Assigns one value to one option. It is a visitor of the option's member.
class Assignment {
 public:
  Assignment(const Option& option, const Value& value, Syntax syntax, const std::string& where,
             Report& report)
      : option_{option},
        value_{value},
        text_{trim(value.text)},
        in_document_{syntax == Syntax::document && value.variable.empty()},
        where_{where},
        report_{report} {}

  void run() const {
    if (is_blank()) return report_.set_blank(option_.key, where_);
    report_.set_origin(option_.key, where_);

    if (const auto* map = std::get_if<StringMap*>(&option_.member)) return (*this)(*map);
    const bool takes_list = std::holds_alternative<List*>(option_.member);
    if (takes_list && value_.is_empty_map()) return std::get<List*>(option_.member)->clear();
    if (value_.kind == Kind::map || (value_.kind == Kind::list && !takes_list)) {
      return refuse(value_.kind == Kind::map ? "is given a map" : "is given a list",
                    takes_list ? "write a list of strings"
                               : "write one value, in quotes if it starts with a bracket");
    }
    std::visit(*this, option_.member);
  }

  void operator()(bool* member) const {
    std::optional<bool> parsed = parse_bool(text_);
    const std::string word = in_document_ || !value_.variable.empty() ? lower(text_) : "";
    if (word == "yes" || word == "on") parsed = true;
    if (word == "no" || word == "off") parsed = false;
    if (!parsed) return refuse(quoted_value() + " is not a boolean", "write true or false");
    *member = *parsed;
  }

  void operator()(std::int64_t* member) const {
    const auto parsed = parse_whole_number(text_);
    if (!parsed) {
      return refuse(quoted_value() + " is not a whole number",
                    "write digits with no unit, separator or leading zero, in the range " +
                        describe_range(option_));
    }
    if (*parsed > 7 && text_[0] == '0' && std::isdigit(static_cast<unsigned char>(text_[1])) != 0) {
      warn(quoted_value() + " is octal" +
               (value_.variable.empty() ? ", so " + std::to_string(*parsed) : ""),
           "drop the leading zero for a decimal number");
    }
    if (*parsed < 0 && option_.if_negative) {
      *member = *option_.if_negative;
    } else if (accepts(*parsed, *member)) {
      *member = *parsed;
    }
  }

  void operator()(std::optional<std::int64_t>* member) const {
    std::int64_t number = 0;
    if (!text_.empty()) (*this)(&number);
    *member = text_.empty() ? std::nullopt : std::optional{number};
  }

  void operator()(Duration* member) const {
    std::optional<Duration> parsed = parse_duration(text_);
    const auto bare =
        in_document_ && value_.kind == Kind::number ? parse_whole_number(text_) : std::nullopt;
    if (bare) parsed = Duration{*bare};
    if (!parsed) {
      return refuse(quoted_value() + " is not a duration",
                    "write a number and a unit (ms, s, m or h), such as 500ms or 1m30s");
    }
    if (bare && *bare != 0 && std::chrono::abs(*parsed) < std::chrono::milliseconds{1}) {
      const std::string number{text_};
      warn(number + " without a unit is nanoseconds", "for seconds write \"" + number + "s\"");
    }
    if (accepts(parsed->count(), member->count())) *member = *parsed;
  }

  void operator()(std::string* member) const {
    warn_of_invisible(value_.text);
    *member = value_.text;
  }

  void operator()(List* member) const {
    if (!in_document_) {
      *member = split(text_, ' ');
    } else if (value_.kind != Kind::list) {
      *member = {value_.text};
    } else {
      member->clear();
      for (const Value& item : value_.children) {
        if (item.is_container())
          return refuse("an item is not a string", "put each item in quotes");
        if (item.kind == Kind::null) {
          warn("an item is empty, and is ignored", "remove it, or put its text in quotes");
        } else if (item.variable.empty() || !item.text.empty()) {
          member->push_back(item.text);
        }
      }
    }
    for (const std::string& item : *member) warn_of_invisible(item);
  }

  /// From `{"k": "v"}` or `[{"key": "K", "value": "v"}]`. Values may be secrets, and are not shown.
  void operator()(StringMap* member) const {
    const char* forms = "write a map of strings, or a list of maps with key and value";
    if (!value_.is_container()) {
      if (!text_.empty()) refuse("is not a map", forms);
      return;
    }
    member->clear();
    for (const Value& item : value_.children) {
      // No header has a slash in its name, so this is a comment.
      if (option_.key.ends_with("headers") && item.key.starts_with("//")) continue;
      const auto entry = value_.kind == Kind::map ? entry_of_member(item) : entry_of_item(item);
      if (!entry) return refuse("an entry is not one key with one string", forms);
      if (std::ranges::count(*member, entry->first, &Entry::first) > 0) {
        return refuse("has the key " + quote_if_short(entry->first) + " twice", "keep one");
      }
      warn_of_invisible(entry->first + entry->second);
      member->push_back(*entry);
    }
  }

  void operator()(const Choice& member) const {
    const auto found = std::ranges::find(member.names, lower(text_));
    if (found != member.names.end()) return member.set(found - member.names.begin());
    List names = member.names;
    std::erase(names, "");
    add_problem(member.lenient ? Severity::warning : Severity::error,
                quoted_value() + " is not one of its values", "write one of: " + join(names, ", "));
  }

  void operator()(const ListOfMaps&) const { assert(false); }

 private:
  /// Whether the value leaves the option as it is. Only a flag can set an option to empty text.
  bool is_blank() const {
    return !value_.is_container() && value_.text.empty() &&
           (in_document_ || value_.kind == Kind::null || !value_.variable.empty());
  }

  /// How a message names the value. One from a reference is not quoted, as it could be a secret.
  std::string quoted_value() const {
    return value_.variable.empty() ? quote_if_short(text_) : "the value of " + value_.variable;
  }

  /// Whether `number` is to replace `current`. Zero stands for "not set" in a document, and
  /// wherever the option has no use for it.
  bool accepts(std::int64_t number, std::int64_t current) const {
    const Range range = option_.range;
    if (number == 0 && current != 0 && (in_document_ || range.min != 0)) {
      warn("0 counts as not set, so the value stays " + value_of(option_).text,
           "remove it, or give the value you mean");
      return false;
    }
    if (number >= range.min && number <= range.max) return true;
    refuse(quoted_value() + " is out of range", "it takes " + describe_range(option_));
    return false;
  }

  void warn_of_invisible(std::string_view text) const {
    const std::string_view name = lookalike_in(text, Punctuation::nowhere);
    if (name.empty()) return;
    report_.add({Severity::warning, where_, option_.key, "holds " + std::string{name},
                 "unless that is meant, type the value anew"});
  }

  void add_problem(Severity severity, std::string problem, std::string remedy) const {
    if (const std::string_view name = lookalike_in(text_, Punctuation::at_ends); !name.empty()) {
      remedy = "it holds " + std::string{name} + ": " + remedy;
    }
    report_.add({severity, where_, option_.key, std::move(problem), std::move(remedy)});
  }
  void warn(std::string problem, std::string remedy) const {
    add_problem(Severity::warning, std::move(problem), std::move(remedy));
  }
  void refuse(std::string problem, std::string remedy) const {
    add_problem(Severity::error, std::move(problem), std::move(remedy));
  }

  const Option& option_;
  const Value& value_;
  std::string_view text_;
  bool in_document_;
  const std::string& where_;
  Report& report_;
};

struct ToValue {
  Value operator()(const bool* member) const { return {Kind::boolean, *member ? "true" : "false"}; }
  Value operator()(const std::int64_t* member) const {
    return {Kind::number, std::to_string(*member)};
  }
  Value operator()(const std::optional<std::int64_t>* member) const {
    return member->has_value() ? (*this)(&member->value()) : Value{Kind::string};
  }
  Value operator()(const Duration* member) const {
    return {Kind::string, format_duration(*member)};
  }
  Value operator()(const std::string* member) const { return {Kind::string, *member}; }
  Value operator()(const Choice& member) const {
    return {Kind::string, member.names[member.get()]};
  }
  Value operator()(const List* member) const {
    Value list{Kind::list};
    for (const std::string& item : *member) list.children.push_back({Kind::string, item});
    return list;
  }
  Value operator()(const StringMap* member) const {
    Value list{Kind::list};
    for (const auto& [key, value] : *member) {
      Value& item = list.children.emplace_back(Value{Kind::map});
      place(item, "key", {Kind::string, key});
      place(item, "value", {Kind::string, value});
    }
    return list;
  }
  Value operator()(const ListOfMaps& member) const {
    Value list{Kind::list};
    for (std::size_t index = 0; index < member.size(); ++index) {
      Value& item = list.children.emplace_back(Value{Kind::map});
      for (const Option& field : member.item(index, "")) place(item, field.key, value_of(field));
    }
    return list;
  }
};

}  // namespace

void assign(const Option& option, const Value& value, Syntax syntax, const std::string& where,
            Report& report) {
  Assignment{option, value, syntax, where, report}.run();
}

Value value_of(const Option& option) { return std::visit(ToValue{}, option.member); }

std::string describe_range(const Option& option) {
  const auto [min, max] = option.range;
  if (std::holds_alternative<std::int64_t*>(option.member) ||
      std::holds_alternative<std::optional<std::int64_t>*>(option.member)) {
    return std::to_string(min) + " to " + std::to_string(max);
  }
  if (std::holds_alternative<Duration*>(option.member)) {
    return format_duration(Duration{min}) + " to " + format_duration(Duration{max});
  }
  return "";
}

}  // namespace gyre::config
