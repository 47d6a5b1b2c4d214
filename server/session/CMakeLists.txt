gyre_library(session
  SOURCES authenticator.cpp channel_commands.cpp commands.cpp connect_command.cpp rate_checks.cpp
          refresh_commands.cpp session.cpp single_connection.cpp subscribe_commands.cpp
  BATCHES 2
  PUBLIC gyre::client)
