gyre_library(session
  SOURCES channel_commands.cpp clients.cpp connect.cpp dispatch.cpp expiry.cpp keep_alive.cpp
          recovery.cpp server_orders.cpp session.cpp subscribe.cpp subscription.cpp
  PUBLIC gyre::auth gyre::hub)
