gyre_library(cli
  SOURCES blocking_io.cpp config_commands.cpp continuity.cpp credentials.cpp health.cpp
          line_reader.cpp publish.cpp serve.cpp service_manager.cpp signals.cpp subscribe.cpp
          target.cpp token_commands.cpp websocket_link.cpp
  BATCHES 2
  PUBLIC gyre::config
  PRIVATE gyre::asio gyre::auth gyre::config_loader gyre::http_client gyre::node gyre::proto
          gyre::transport nlohmann_json::nlohmann_json OpenSSL::SSL)
