gyre_library(cli
  SOURCES backup.cpp config_commands.cpp credentials.cpp gap_detector.cpp health.cpp
          line_reader.cpp publish.cpp serve.cpp subscribe.cpp target.cpp token_commands.cpp
          trace.cpp trace_format.cpp
  SEPARATE blocking_connection.cpp blocking_websocket.cpp command_line.cpp
  PRIVATE gyre::asio gyre::auth gyre::http_client gyre::node gyre::sqlite_engine CLI11::CLI11
          OpenSSL::SSL nlohmann_json::nlohmann_json PkgConfig::SYSTEMD)
target_include_directories(gyre_cli SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
