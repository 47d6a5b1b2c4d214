add_subdirectory(metrics)
add_subdirectory(runtime)
add_subdirectory(engine)
add_subdirectory(http)
add_subdirectory(auth)
add_subdirectory(hub)
add_subdirectory(backend)
add_subdirectory(session)
add_subdirectory(events)
add_subdirectory(cluster)
add_subdirectory(transport)
add_subdirectory(api)
add_subdirectory(admin)
add_subdirectory(cli)

gyre_library(node
  SOURCES engines.cpp monitor.cpp node.cpp node_limits.cpp
  PUBLIC gyre::config_loader gyre::http
  PRIVATE gyre::admin gyre::api gyre::asio gyre::cluster gyre::engine gyre::events gyre::http_client
          gyre::nats_engine gyre::redis_engine gyre::sqlite_engine gyre::tls gyre::transport)

gyre_program(gyre
  SOURCES config_commands.cpp serve.cpp token_commands.cpp
  SEPARATE main.cpp
  PRIVATE gyre::auth gyre::cli gyre::config_loader gyre::http_client gyre::node gyre::runtime
          gyre::tls CLI11::CLI11 nlohmann_json::nlohmann_json)
