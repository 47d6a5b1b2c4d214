#include "config/sources/document_reader.hpp"

#include <algorithm>

#include "config/schema/assign.hpp"
#include "config/schema/lookalikes.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

using Kind = Value::Kind;

std::string child_key(const std::string& parent, const std::string& name) {
  return parent.empty() ? name : parent + '.' + name;
}

/// A list item's `name`, as written.
std::string name_of(const Value& item) {
  for (const Value& member : item.children) {
    if (lower(member.key) == "name") return member.text;
  }
  return "";
}

bool is_section(const Options& options, const std::string& key) {
  return has_section(options, key) || is_unsupported_section(key);
}

/// After a mistake in the syntax, a key can run on into its value, which may be a secret.
std::string without_value(const std::string& key) {
  return key.substr(0, key.find_first_of(":= "));
}

/// Many old keys, such as `admin` and `engine`, are the names of sections in v6.
std::optional<RenamedKey> new_place_if_old(const Options& options, const std::string& key,
                                           const Value& value) {
  std::optional<RenamedKey> place = find_renamed_key(without_value(key));
  if (!place) place = find_renamed_v1_key(without_value(key));
  if (!place) return std::nullopt;
  const bool is_written_as_section = value.kind == Kind::map || value.kind == Kind::null ||
                                     value.text.find(':') != std::string::npos;
  if (is_written_as_section && is_section(options, key)) return std::nullopt;
  // A misplaced section, such as `tls` at the top level, is reported key by key.
  if (value.kind == Kind::map && place->key.ends_with(".enabled")) return std::nullopt;
  return place;
}

}  // namespace

void DocumentReader::read(const Options& options, const std::string& key, const Value& value) {
  if (const Option* option = find_option(options, key)) {
    if (is_first(key, value)) read_option(*option, value);
  } else if (key.ends_with(".rpc.method_override")) {
    if (value.children.empty() && value.text.empty()) return;  // As in a generated file.
    fail(key, value, "is an older form, which Gyre does not read",
         "write method_overrides: a list of maps, each with a method and its limit");
  } else if (const auto list = std::ranges::find(load_.lists, key, &NamedList::key);
             list != load_.lists.end()) {
    if (is_first(key, value) && !skipped_.contains(key)) read_named_list(*list, value);
  } else if (const auto place = new_place_if_old(options, key, value)) {
    read_old(without_value(key), *place, value);
  } else if (value.kind == Kind::map) {
    read_members(options, key, value);
  } else if (is_unsupported_key(key)) {
    if (is_first(key, value)) read_unsupported(key, value);
  } else if (!key.empty() && !is_section(options, key)) {
    load_.unknown.add_key(options, without_value(key), where(value));
  } else if (value.kind != Kind::null) {
    fail(key, value, key.empty() ? "the file is not a map of keys" : "is a section, not a value",
         value.text.find(':') == std::string::npos
             ? "give it keys with values"
             : "give it keys with values; in YAML a space follows each colon");
  }
}

void DocumentReader::read_option(const Option& option, const Value& written) {
  const Value value = load_.references.expand(option, written, where(written));
  if (load_.unsupported.names_missing_feature(option.key, value.text, where(value))) return;
  const auto* list = std::get_if<ListOfMaps>(&option.member);
  if (list == nullptr) return assign(option, value, Syntax::document, where(value), load_.report);
  if (!is_list_of_maps(option.key, value, "write a list of maps")) return;
  load_.report.set_origin(option.key, where(value));
  list->reset(value.children.size());
  for (std::size_t index = 0; index < value.children.size(); ++index) {
    const std::string key = item_key(option.key, std::to_string(index));
    read_members(list->item(index, key + '.'), key, value.children[index]);
  }
}

void DocumentReader::read_unsupported(const std::string& key, const Value& value) {
  if (!value.is_container()) {
    return load_.unsupported.set(key, load_.references.expand_text(value.text), where(value));
  }
  // In an item that is switched off, a nested switch such as `tls.enabled` asks for nothing.
  const auto disables = [this](const Value& member) {
    return lower(member.key) == "enabled" && is_zero(load_.references.expand_text(member.text));
  };
  const bool is_off = std::ranges::any_of(value.children, disables);
  for (const Value& child : value.children) {
    if (is_off && !disables(child)) continue;
    const std::string name = name_of(child);
    read_unsupported(value.kind == Kind::map
                         ? child_key(key, lower(child.key))
                         : item_key(key, name.empty() ? std::to_string(unnamed_++) : name),
                     child);
  }
}

void DocumentReader::read_members(const Options& options, const std::string& key,
                                  const Value& map) {
  load_.report.set_origin(key, where(map));
  std::map<std::string, const Value*> firsts;
  for (const Value& member : map.children) {
    const std::string name = lower(trim(member.key));
    // By convention, top-level keys that start with "x-" hold YAML anchors.
    if (key.empty() && name.starts_with("x-")) continue;
    if (key.empty() && name == "$schema") continue;  // It tells an editor where the JSON Schema is.
    const std::string_view lookalike = lookalike_in(name, Punctuation::anywhere);
    const Value& first = *firsts.emplace(name, &member).first->second;
    if (is_comment_key(name)) {
      load_.report.add({Severity::unknown, where(member), without_value(child_key(key, name)),
                        "unknown key, ignored",
                        "a real comment gets no warning, and JSON may have those too"});
    } else if (!lookalike.empty()) {
      fail(key, member, "a key holds " + std::string{lookalike}, "type it anew");
    } else if (&first != &member && has_same_content(first, member)) {
      load_.report.add({Severity::warning, where(member), without_value(child_key(key, name)),
                        "repeats line " + std::to_string(first.line), "keep one"});
    } else if (&first != &member && is_section(options, child_key(key, name))) {
      report_repeat(child_key(key, name), member, first.line);
    } else {
      read(options, child_key(key, name), member);
    }
  }
}

void DocumentReader::read_old(const std::string& key, const RenamedKey& place, const Value& value) {
  load_.unknown.add_old_key(key, place, source_, where(value));
  if (value.kind != Kind::list) return;
  for (const Value& item : value.children) {
    const std::string section = item_key(key, name_of(item));
    for (const Value& member : item.children) {
      const std::string inner = child_key(section, lower(member.key));
      if (const auto inner_place = find_renamed_key(inner)) read_old(inner, *inner_place, member);
    }
  }
}

void DocumentReader::read_named_list(const NamedList& list, const Value& written) {
  Value value = load_.references.expand({list.key, ListOfMaps{}}, written, where(written));
  // One item may stand for the list, as it does under `[channel.namespaces]` in TOML.
  if (!name_of(value).empty())
    value = {.kind = Kind::list, .children = {value}, .line = value.line};
  if (!is_list_of_maps(list.key, value, "write a list of maps, each with a name")) return;
  if (!value.children.empty()) load_.report.set_origin(list.key, where(value));
  std::size_t index = list.names().size();
  for (const Value& item : value.children) {
    std::string& name = list.append();
    const std::string own_key = item_key(list.key, load_.references.expand_text(name_of(item)));
    Options options = list.item(index++, own_key + '.');
    options.push_back({own_key + ".name", &name});
    // The item gets its own reader, so that a repeated name is reported once and not for each of
    // its keys.
    DocumentReader{source_, has_lines_, load_}.read_members(options, own_key, item);
  }
}

bool DocumentReader::is_list_of_maps(const std::string& key, const Value& list,
                                     const char* remedy) {
  if (list.kind != Kind::list) {
    if (list.kind != Kind::null && !list.is_empty_map()) fail(key, list, "is not a list", remedy);
    return false;
  }
  const auto stray =
      std::ranges::find_if(list.children, [](const Value& item) { return item.kind != Kind::map; });
  if (stray != list.children.end()) fail(key, *stray, "an item is not a map", remedy);
  return stray == list.children.end();
}

bool DocumentReader::is_first(const std::string& key, const Value& value) {
  const auto [first, fresh] = lines_.emplace(key, value.line);
  if (!fresh) report_repeat(key, value, first->second);
  return fresh;
}

void DocumentReader::report_repeat(const std::string& key, const Value& value, int first_line) {
  fail(key, value, "is given twice, first on line " + std::to_string(first_line), "keep one");
}

void DocumentReader::fail(const std::string& key, const Value& value, std::string problem,
                          std::string remedy) {
  load_.report.add({Severity::error, where(value), key, std::move(problem), std::move(remedy)});
}

std::string DocumentReader::where(const Value& value) const {
  return has_lines_ ? source_ + ':' + std::to_string(value.line) : source_;
}

}  // namespace gyre::config
