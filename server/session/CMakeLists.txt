gyre_library(session
  SOURCES authenticator.cpp channel_commands.cpp commands.cpp connect_command.cpp
          map_change.cpp refresh_commands.cpp session.cpp subscribe_commands.cpp
          track_commands.cpp
  BATCHES 2
  PUBLIC gyre::client gyre::poll)
