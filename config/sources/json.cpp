#include <sstream>

#include <nlohmann/json.hpp>

#include "config/sources/document.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

using Json = nlohmann::ordered_json;
using Kind = Value::Kind;

/// Builds the tree from the parser's events. The parser gives no positions, so lines are counted
/// up to where it has read.
class JsonTreeBuilder final : public Json::json_sax_t {
 public:
  explicit JsonTreeBuilder(std::string_view text) : text_{text}, input_{std::string{text}} {}

  Value build() {
    Json::sax_parse(input_, this, Json::input_format_t::json, /*strict=*/true,
                    /*ignore_comments=*/true);
    return std::move(root_);
  }

  bool null() override { return add(Kind::null); }
  bool boolean(bool value) override { return add(Kind::boolean, value ? "true" : "false"); }
  bool number_integer(std::int64_t value) override {
    return add(Kind::number, std::to_string(value));
  }
  bool number_unsigned(std::uint64_t value) override {
    return add(Kind::number, std::to_string(value));
  }
  bool number_float(double, const std::string& text) override { return add(Kind::number, text); }
  bool string(std::string& text) override { return add(Kind::string, std::move(text)); }
  bool binary(Json::binary_t&) override { return false; }
  bool start_object(std::size_t) override { return add(Kind::map); }
  bool start_array(std::size_t) override { return add(Kind::list); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    open_.back()->children.push_back({.key = std::move(name), .line = line()});
    return true;
  }

  bool parse_error(std::size_t position, const std::string&,
                   const Json::exception& error) override {
    const std::string_view before = trim(text_.substr(0, position - 1));
    const std::string_view character = text_.substr(std::min(position - 1, text_.size()), 1);
    if (before.ends_with(',') && (character == "}" || character == "]")) {
      throw DocumentError{line_at(before.data() - text_.data() + before.size()),
                          "JSON allows no comma after the last item", "remove it"};
    }
    // The library's message ends with the text it was reading, which may be a secret.
    std::string_view cause = error.what();
    cause = cause.substr(0, std::min(cause.find("; last read"), cause.find(" parsing '")));
    if (const auto dash = cause.find(" - "); dash != std::string_view::npos) {
      cause.remove_prefix(dash + 3);
    }
    throw DocumentError{line_at(position - 1), "invalid JSON (" + std::string{cause} + ")",
                        "check the commas, brackets and double quotes here and just above", true};
  }

 private:
  bool add(Kind kind, std::string text = "") {
    Value* value = &root_;
    if (!open_.empty()) {
      Value& parent = *open_.back();
      if (parent.kind == Kind::list) parent.children.push_back({.line = line()});
      value = &parent.children.back();
    }
    value->kind = kind;
    value->text = std::move(text);
    if (value->is_container()) {
      check_depth(open_.size(), value->line);
      open_.push_back(value);
    }
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  int line() { return line_at(input_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in) - 1L); }

  int line_at(std::size_t offset) {
    for (; counted_ < std::min(offset, text_.size()); ++counted_) {
      if (text_[counted_] == '\n') ++line_;
    }
    return line_;
  }

  std::string_view text_;
  std::istringstream input_;
  std::size_t counted_ = 0;
  int line_ = 1;
  Value root_{.line = 1};
  std::vector<Value*> open_;  // Only the innermost grows, so the pointers stay valid.
};

Json to_json(const Value& value) {
  if (value.kind == Kind::boolean) return value.text == "true";
  if (value.kind == Kind::number) return std::stoll(value.text);
  if (!value.is_container()) return value.text;
  Json json = value.kind == Kind::map ? Json::object() : Json::array();
  for (const Value& child : value.children) {
    (value.kind == Kind::map ? json[child.key] : json[json.size()]) = to_json(child);
  }
  return json;
}

}  // namespace

Value parse_json(std::string_view text) {
  return trim(text).empty() ? Value{} : JsonTreeBuilder{text}.build();
}

std::string write_json(const Value& root) { return to_json(root).dump(2) + '\n'; }

std::string write_json_line(const Value& root) { return to_json(root).dump(); }

}  // namespace gyre::config
