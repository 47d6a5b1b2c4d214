gyre_library(session
  SOURCES backend_refresh.cpp ban_checks.cpp channel_commands.cpp clients.cpp connect.cpp
          connect_channels.cpp dispatch.cpp expiry.cpp history_reads.cpp keep_alive.cpp meter.cpp
          presence_replies.cpp rate_limits.cpp
          recovery.cpp reply_size.cpp server_orders.cpp session.cpp settings.cpp
          session_index.cpp size_limited_clients.cpp subscribe.cpp subscription.cpp
          subscription_set.cpp
  BATCHES 3
  PUBLIC gyre::auth gyre::backend gyre::hub)
