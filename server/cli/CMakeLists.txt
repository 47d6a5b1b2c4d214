gyre_library(cli
  SOURCES blocking_io.cpp config_commands.cpp credentials.cpp gap_detector.cpp health.cpp
          line_reader.cpp publish.cpp serve.cpp subscribe.cpp target.cpp token_commands.cpp
          websocket_link.cpp
  BATCHES 2
  SEPARATE command_line.cpp
  PRIVATE gyre::asio gyre::auth gyre::http_client gyre::node CLI11::CLI11 OpenSSL::SSL
          PkgConfig::SYSTEMD)
