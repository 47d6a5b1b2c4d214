// The configurations that Gyre ships, saved again as editors and people do. Each gives the clean
// file's result, or an error with the cause and the line.

#include <algorithm>
#include <functional>
#include <vector>

#include <boost/algorithm/string/case_conv.hpp>

#include "config/loader/print.hpp"
#include "tests/config/fixture.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExtensions[] = {".json", ".toml", ".yaml"};

std::vector<fs::path> shipped_files() {
  const fs::path root = GYRE_SOURCE_DIR;
  std::vector<fs::path> paths{root / "docker/gyre.yaml", root / "packaging/config.yaml.in",
                              root / "tools/development.yaml"};
  for (const auto& entry : fs::directory_iterator{root / "examples/config"}) {
    paths.push_back(entry.path());
  }
  return paths;
}

/// `text` must be ASCII.
std::string in_utf16(std::string_view text, bool big_endian) {
  std::string bytes;
  for (const char c : text) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

Value edited(Value value, const std::function<void(Value&)>& edit) {
  for (Value& child : value.children) child = edited(child, edit);
  edit(value);
  return value;
}

class SavedFiles : public ConfigTest {
 protected:
  /// Runs `check` for each shipped file, as it is and in the two other formats.
  void for_each_file(const std::function<void()>& check) {
    for (const fs::path& path : shipped_files()) {
      const fs::path own = (path.extension() == ".in" ? path.stem() : path).extension();
      std::string shipped = read_text(path);
      for (const char* mark : {"@SECRET@", "@API_KEY@", "@TOKEN_SECRET@", "@EVENTS_KEY@",
                               "@ADMIN_PASSWORD@", "@ADMIN_SECRET@"}) {
        shipped = replaced(shipped, mark, std::string(32, 'A'));
      }
      name_ = "c" + own.string();
      clean_ = result_of(load_saved(shipped));
      tree_ = read_document(name_);
      for (const std::string extension : kExtensions) {
        SCOPED_TRACE(path.filename().string() + " as " + extension);
        name_ = "c" + extension;
        text_ = extension == own ? shipped : written(tree_);
        check();
      }
    }
  }

  /// With the secrets that some of the files leave to the environment.
  Loaded load_saved(const std::string& saved) const {
    return load({.file = write(name_, saved),
                 .environment = {"GYRE_ADMIN_PASSWORD=a", "GYRE_ADMIN_SECRET=b"}});
  }

  static std::string result_of(const Loaded& loaded) {
    EXPECT_EQ(said(loaded), "");
    return write_json_line(to_document(loaded.config, [](const std::string&) { return true; }));
  }

  std::string written(const Value& tree) const { return format_of(name_).write(tree); }
  bool is(std::string_view extension) const { return name_.ends_with(extension); }

  void expect_clean(const std::string& saved) const {
    EXPECT_TRUE(result_of(load_saved(saved)) == clean_) << saved;
  }

  /// Some error must have the `cause`, and the line that holds byte `at`.
  void expect_refused(const std::string& saved, std::size_t at, const std::string& cause) const {
    const std::string line = std::to_string(1 + std::ranges::count(saved.substr(0, at), '\n'));
    const Loaded loaded = load_saved(saved);
    const auto tells = [&](const Problem& problem) {
      return problem.severity == Severity::error &&
             to_string(problem).find(cause) != std::string::npos &&
             (problem.where == name_ + ':' + line || problem.remedy.starts_with("line " + line));
    };
    EXPECT_TRUE(std::ranges::any_of(loaded.report.problems(), tells))
        << "expected " << cause << " on line " << line << ", but got: " << said(loaded) << saved;
  }

  /// The place of each `piece` in the text, outside comments.
  std::vector<std::size_t> places_of(std::string_view piece) const {
    std::vector<std::size_t> places;
    for (auto at = text_.find(piece); at != std::string::npos; at = text_.find(piece, at + 1)) {
      const std::size_t start = text_.rfind('\n', at) + 1;
      if (text_.find('#', start) > at) places.push_back(at);
    }
    return places;
  }

  std::string with(std::size_t at, std::size_t length, std::string_view piece) const {
    return std::string{text_}.replace(at, length, piece);
  }

  std::string name_;
  std::string text_;
  Value tree_;
  std::string clean_;
};

TEST_F(SavedFiles, LineEndsBlanksAndAByteOrderMarkChangeNothing) {
  for_each_file([&] {
    expect_clean("\xEF\xBB\xBF" + replaced(text_, "\n", "\r\n"));
    expect_clean(replaced(std::string{trim(text_)}, "\n", "\r"));
    expect_clean(replaced(replaced(text_, "\n\n", "\n"), "\n", " \t\n \n"));
  });
}

TEST_F(SavedFiles, LetterCaseAndQuotesAroundScalarsChangeNothing) {
  for_each_file([&] {
    name_ = boost::to_upper_copy(name_);
    expect_clean(written(edited(tree_, [](Value& value) {
      const bool is_word = value.key == "type" || value.key.ends_with("_mode");
      if (is_word || value.text == "true") value.text = boost::to_upper_copy(value.text);
      if (!value.is_container()) value.kind = Value::Kind::string;
      value.key = boost::to_upper_copy(value.key);
    })));
  });
}

TEST_F(SavedFiles, CommentsAndDocumentMarkersChangeNothing) {
  for_each_file([&] {
    if (is(".json")) return expect_clean("/* a */" + replaced(text_, "\n", " // \u201cb\u201d\n"));
    const std::string commented = replaced(text_, "\n", " # \u201cb\u201d\n");
    expect_clean(is(".yaml") ? "---\n" + commented + "...\n---\n" : commented);
  });
}

TEST_F(SavedFiles, TabsAreBlanksButCannotIndentYaml) {
  for_each_file([&] {
    if (!is(".yaml")) return expect_clean(replaced(replaced(text_, "  ", "\t"), " = ", "\t=\t"));
    expect_clean(replaced(text_, ": ", ":\t"));
    for (const std::size_t at : places_of("\n  ")) {
      if (trim(text_.substr(at)).starts_with('#')) continue;
      expect_refused(with(at + 1, 2, "\t"), at + 1, "a tab");
    }
  });
}

TEST_F(SavedFiles, Utf16IsNamed) {
  for_each_file([&] {
    for (const std::string& saved :
         {in_utf16(text_, false), in_utf16(text_, true), "\xFF\xFE" + in_utf16(text_, false),
          "\xFE\xFF" + in_utf16(text_, true)}) {
      expect_refused(saved, 0, "UTF-16");
    }
  });
}

TEST_F(SavedFiles, ATrailingCommaInJsonIsNamed) {
  for_each_file([&] {
    if (!is(".json")) return;
    for (const char* bracket : {"}", "]"}) {
      for (const std::size_t at : places_of(bracket)) {
        const std::size_t end = text_.find_last_not_of(" \n", at - 1) + 1;
        if (text_[end - 1] == '[') continue;
        expect_refused(with(end, 0, ","), end, "no comma after the last item");
      }
    }
  });
}

TEST_F(SavedFiles, AKeyWithTwoValuesIsNamedInAnyCase) {
  for_each_file([&] {
    const std::string key = "allowed_origins";
    const std::size_t at = places_of(key).at(0);
    for (const std::string& first : {key, boost::to_upper_copy(key)}) {
      const std::string entry = first + (is(".json")   ? "\": [\"a\"],\n\""
                                         : is(".toml") ? " = [\"a\"]\n"
                                                       : ": [a]\n  ");
      const bool library_tells = is(".toml") && first == key;
      expect_refused(with(at, 0, entry), at + entry.size(), library_tells ? "redefine" : "twice");
    }
  });
}

TEST_F(SavedFiles, WhatAWordProcessorPutsInIsNamed) {
  for_each_file([&] {
    for (const std::size_t at : places_of(is(".toml") ? "= " : ": ")) {
      expect_refused(with(at + 1, 1, "\u00a0"), at, "a no-break space");
    }
    for (const std::size_t at : places_of("\n ")) {
      expect_refused(with(at + 1, 1, "\u00a0"), at + 1, "a no-break space");
    }
    const std::vector<std::size_t> quotes = places_of("\"");
    for (std::size_t i = 0; i < quotes.size(); i += 2) {
      const std::string saved = with(quotes[i + 1], 1, "\u201d").replace(quotes[i], 1, "\u201c");
      expect_refused(saved, quotes[i], "a typographic quote");
    }
  });
}

TEST_F(SavedFiles, StrayTextAroundTheSettingsIsNamed) {
  for_each_file([&] {
    expect_refused("```\n" + text_ + "```\n", 0, "a Markdown fence");
    expect_refused(text_ + '\x1A', text_.size(), "a control character");
    if (!is(".yaml")) return;
    expect_refused(text_ + "---\nlog.level: warn\n", text_.size() + 4, "a second YAML document");
  });
}

// YAML and TOML that are cut between two entries, or in a bare value, are valid shorter files.
TEST_F(SavedFiles, OneThatIsCutShortInsideQuotesOrBracketsIsRefused) {
  for_each_file([&] {
    std::vector<std::size_t> cuts = places_of("]");
    std::ranges::copy(places_of("}"), std::back_inserter(cuts));
    const std::vector<std::size_t> quotes = places_of("\"");
    for (std::size_t i = 1; i < quotes.size(); i += 2) cuts.push_back(quotes[i]);
    for (const std::size_t cut : cuts) {
      const std::string saved{trim(text_.substr(0, cut))};
      expect_refused(saved, saved.size(), "invalid ");
    }
  });
}

}  // namespace
}  // namespace gyre::config
