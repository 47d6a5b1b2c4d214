// Parts: a format (json, toml, env, or else YAML), a file in it, and perhaps a format to print the
// result in and load it back from.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "config/loader/load.hpp"
#include "config/loader/print.hpp"
#include "config/sources/document.hpp"
#include "tests/fuzz/targets.hpp"

namespace gyre::fuzz {
namespace {

/// The loader reads only files.
class ScratchDirectory {
 public:
  ScratchDirectory() { require(::mkdtemp(path_.data()) != nullptr, "there is a place for files"); }
  ~ScratchDirectory() { std::filesystem::remove_all(path_); }

  std::string write(const std::string& name, std::string_view content) const {
    std::string file = path_ + '/' + name;
    std::filesystem::remove(file);  // Truncating would make some file systems write to the disk.
    std::ofstream{file, std::ios::binary} << content;
    return file;
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "gyre-fuzz-XXXXXX";
};

std::string file_name_for(std::string_view format) {
  const bool known = format == "json" || format == "toml" || format == "env";
  return "config." + std::string{known ? format : "yaml"};
}

config::Sources sources_with(const std::string& name, std::string_view content) {
  static const ScratchDirectory directory;
  config::Sources sources{.resolve_pem = false};  // Otherwise the input could name a file.
  (name.ends_with(".env") ? sources.env_file : sources.file) = directory.write(name, content);
  return sources;
}

// A check that is much faster than a full load, which most inputs do not deserve.
bool is_document(const std::string& path, std::size_t size) try {
  return config::read_document(path).is_container() || size < 8;
} catch (const config::DocumentError& error) {
  require(!error.problem.empty() && !error.remedy.empty(), "an error has a cause and a remedy");
  require(error.line >= 0 && static_cast<std::size_t>(error.line) <= size + 2,
          "an error lies within the file");
  return false;
}

void check_printing(const config::Config& settings, const std::string& name) {
  const auto everything = [](const std::string&) { return true; };
  const config::Value document = config::to_document(settings, everything);
  const std::string text = name.ends_with(".env") ? config::to_env_file(settings, everything)
                                                  : config::format_of(name).write(document);
  if (text.find(" cannot hold its value") != std::string::npos) return;
  // yaml-cpp writes U+FFFD for a noncharacter.
  if (name.ends_with(".yaml") && text.find("\uFFFD") != std::string::npos) return;
  const config::Loaded again = config::load(sources_with(name, text));
  for (const config::Problem& problem : again.report.problems()) {
    require(problem.severity != config::Severity::error, "what is printed loads",
            to_string(problem));
  }
  const std::string before = config::write_json(document);
  const std::string after = config::write_json(config::to_document(again.config, everything));
  const std::size_t at = std::ranges::mismatch(before, after).in1 - before.begin();
  require(before == after, "what is printed loads back the same",
          before.substr(before.rfind('\n', at) + 1, 100));
}

}  // namespace

void fuzz_config(std::string_view input) {
  const std::string name = file_name_for(take_part(input));
  const std::string_view content = take_part(input);
  const config::Sources sources = sources_with(name, content);
  if (!sources.file.empty() && !is_document(sources.file, content.size())) return;

  const config::Loaded loaded = config::load(sources);
  for (const config::Problem& problem : loaded.report.problems()) {
    require(!problem.problem.empty(), "a problem has a cause", to_string(problem));
  }
  if (!loaded.report.has_errors() && !input.empty()) {
    check_printing(loaded.config, file_name_for(input));
  }
}

}  // namespace gyre::fuzz
