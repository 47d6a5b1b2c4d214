#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "config/schema/lookalikes.hpp"
#include "config/schema/text.hpp"
#include "config/sources/document.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

using Kind = Value::Kind;

/// The memory that copies made for anchors and aliases may take. Aliases of aliases grow
/// exponentially.
constexpr std::size_t kMaxCopiedBytes = std::size_t{32} << 20;

constexpr const char* kQuoteIt = "put text that starts with one of * & ! @ % { [ in quotes";

/// Replaces each `<<` member by the members of the maps it names. The map's own keys win, then
/// those of the map named first.
void merge(Value& map) {
  std::vector<Value> own;
  std::vector<Value> sources;
  std::set<std::string> keys;
  int merge_line = 0;
  for (Value& member : map.children) {
    if (member.key == "<<" && std::exchange(merge_line, member.line) != 0) {
      throw DocumentError{member.line, "<< is given twice", "write <<: [*first, *second]"};
    }
    if (member.key != "<<") {
      keys.insert(lower(member.key));
      own.push_back(std::move(member));
    } else if (member.kind == Kind::list) {
      std::ranges::move(member.children, std::back_inserter(sources));
    } else {
      sources.push_back(std::move(member));
    }
  }
  for (Value& source : sources) {
    if (source.kind != Kind::map) {
      throw DocumentError{source.line, "only maps can be merged with <<", "write <<: *anchor"};
    }
    // A key that the source itself repeats stays repeated, to be refused like any other.
    std::erase_if(source.children,
                  [&](const Value& member) { return keys.contains(lower(member.key)); });
    for (Value& member : source.children) {
      keys.insert(lower(member.key));
      own.push_back(std::move(member));
    }
  }
  map.children = std::move(own);
}

/// Builds the tree from the parser's events: the library's own tree knows no merge keys, and puts
/// no bound on what aliases expand to.
class YamlTreeBuilder final : public YAML::EventHandler {
 public:
  Value take_root() { return std::move(root_); }

  int document_line() const { return document_line_; }

  void OnDocumentStart(const YAML::Mark& mark) override { document_line_ = line_of(mark); }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // This is reported at the end of the document, because the real cause may be wrong indentation
    // on the next line, which the parser then reports first.
    if (anchor != YAML::NullAnchor) empty_anchor_line_ = line_of(mark);
    add({.line = line_of(mark)}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      throw DocumentError{line_of(mark), "an alias is inside its own anchor", "move it out"};
    }
    count_copy(found->second, open_.size(), line_of(mark));
    Value copy = found->second;
    copy.line = line_of(mark);
    add(std::move(copy), YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const bool plain = tag == "?";
    const bool standard = tag.starts_with("tag:yaml.org,2002:") && !tag.ends_with(":binary");
    if (!plain && tag != "!" && !standard) {
      throw DocumentError{line_of(mark), "a tag (!) is not supported", kQuoteIt};
    }
    const std::string_view name = plain ? lookalike_in(text, Punctuation::at_ends) : "";
    if (!name.empty()) {
      throw DocumentError{line_of(mark), "YAML would take " + std::string{name} + " here for text",
                          "replace it by a plain one, or if it is meant, put the text in quotes"};
    }
    const Kind kind = plain && parse_whole_number(text) ? Kind::number : Kind::string;
    add({.kind = kind, .text = text, .line = line_of(mark)}, anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Value value;
    YAML::anchor_t anchor = YAML::NullAnchor;
    bool awaits_value = false;  // Its last member has only a key so far.
  };

  static int line_of(const YAML::Mark& mark) { return mark.line + 1; }

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    check_depth(open_.size(), line_of(mark));
    open_.push_back({{.kind = kind, .line = line_of(mark)}, anchor});
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    if (closed.value.kind == Kind::map) merge(closed.value);
    add(std::move(closed.value), closed.anchor);
  }

  void add(Value value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      count_copy(value, 0, value.line);
      anchors_[anchor] = value;
    }
    if (open_.empty()) return add_document(std::move(value));

    Open& parent = open_.back();
    std::vector<Value>& siblings = parent.value.children;
    if (parent.value.kind == Kind::list) {
      siblings.push_back(std::move(value));
    } else if (std::exchange(parent.awaits_value, !parent.awaits_value)) {
      value.key = std::move(siblings.back().key);
      value.line = siblings.back().line;
      siblings.back() = std::move(value);
    } else if (value.is_container()) {
      throw DocumentError{value.line, "a key is a list or a map", kQuoteIt};
    } else {
      siblings.push_back({.key = std::move(value.text), .line = value.line});
    }
  }

  void add_document(Value document) {
    if (empty_anchor_line_ != 0) {
      throw DocumentError{empty_anchor_line_, "an anchor (&) has no value", kQuoteIt};
    }
    if (document.kind == Kind::null) return;
    if (root_.kind != Kind::null) {
      throw DocumentError{document.line, "a second YAML document starts here",
                          "remove the --- above, or correct the indentation"};
    }
    root_ = std::move(document);
  }

  void count_copy(const Value& value, std::size_t depth, int line) {
    check_depth(depth, line);
    copied_bytes_ += sizeof(Value) + value.key.size() + value.text.size();
    if (copied_bytes_ > kMaxCopiedBytes) {
      throw DocumentError{line, "aliases expand to more than 32 MiB", "nest fewer of them"};
    }
    for (const Value& child : value.children) count_copy(child, depth + 1, line);
  }

  Value root_;
  int document_line_ = 0;
  int empty_anchor_line_ = 0;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Value> anchors_;
  std::size_t copied_bytes_ = 0;
};

void emit(YAML::Emitter& out, const Value& value) {
  if (!value.is_container()) {
    if (value.kind == Kind::string) out << YAML::DoubleQuoted;
    out << value.text;
    return;
  }
  const bool map = value.kind == Kind::map;
  if (value.children.empty()) out << YAML::Flow;
  out << (map ? YAML::BeginMap : YAML::BeginSeq);
  for (const Value& child : value.children) {
    if (map) out << child.key;
    emit(out, child);
  }
  out << (map ? YAML::EndMap : YAML::EndSeq);
}

}  // namespace

Value parse_yaml(std::string_view text) {
  // The library overlooks an unclosed quote if the input ends with a line end; a comment does not.
  std::istringstream input{std::string{text} + (text.ends_with('\n') ? "#" : "\n#")};
  YamlTreeBuilder builder;
  try {
    YAML::Parser parser{input};
    // On a stray comma the library reports empty documents for ever.
    constexpr int kMaxDocuments = 16;
    for (int count = 0; parser.HandleNextDocument(builder); ++count) {
      if (count < kMaxDocuments) continue;
      throw DocumentError{builder.document_line(), "invalid YAML", "look for a stray comma"};
    }
  } catch (const YAML::Exception& error) {
    // The library's message quotes the file after a colon, and that may be a secret.
    throw DocumentError{
        error.mark.line + 1, "invalid YAML (" + error.msg.substr(0, error.msg.find(':')) + ")",
        "check the indentation (spaces, not tabs) and the quotes here and above", true};
  }
  return builder.take_root();
}

std::string write_yaml(const Value& root) {
  YAML::Emitter out;
  emit(out, root);
  return std::string{out.c_str()} + '\n';
}

}  // namespace gyre::config
