gyre_library(config_sources
  SOURCES document.cpp document_reader.cpp environment.cpp flags.cpp references.cpp
          toml.cpp unknown_keys.cpp yaml.cpp
          ../centrifugo/features.cpp ../centrifugo/old_keys.cpp
  BATCHES 2
  SEPARATE json.cpp
  PRIVATE gyre::config gyre::config_schema gyre::proto
          nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus yaml-cpp)
