gyre_library(client
  SOURCES client.cpp client_index.cpp expiry.cpp filtered_history.cpp held_changes.cpp
          history_gap.cpp history_reader.cpp identity.cpp keep_alive.cpp map_load.cpp
          map_load_phases.cpp map_presence.cpp map_subscription.cpp meter.cpp orders.cpp outbox.cpp
          presence_reader.cpp rate_limits.cpp recovery.cpp registry.cpp replay.cpp reply_size.cpp
          settings.cpp size_limited_clients.cpp state_page_cache.cpp subscription.cpp
          subscription_request.cpp subscription_set.cpp
  BATCHES 2
  PUBLIC gyre::auth gyre::backend gyre::hub)
