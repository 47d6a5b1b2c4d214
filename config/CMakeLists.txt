# What the running server needs: the settings' structs and patterns.
gyre_library(config SOURCES origin_pattern.cpp PUBLIC gyre::util)

# Reading, checking and printing them.
gyre_library(config_loader
  SOURCES admin.cpp channel_options.cpp channels.cpp client_options.cpp clients.cpp
          engine_options.cpp engines.cpp events.cpp in_effect.cpp listeners.cpp load.cpp pem.cpp
          print.cpp proxies.cpp proxy_options.cpp rate_limits.cpp redis_address.cpp reload.cpp
          resolve.cpp risks.cpp secrets.cpp switches.cpp validate.cpp
          schema/assign.cpp schema/options.cpp schema/report.cpp schema/text.cpp
  BATCHES 3
  PUBLIC gyre::config
  PRIVATE gyre::config_sources gyre::proto Boost::url nlohmann_json::nlohmann_json OpenSSL::Crypto
          tomlplusplus::tomlplusplus yaml-cpp)

add_subdirectory(sources)
