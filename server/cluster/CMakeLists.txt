gyre_library(cluster
  SOURCES ban_records.cpp catch_up.cpp compatibility_check.cpp delivery_gate.cpp messages.cpp
          missed_orders.cpp node_messenger.cpp orders.cpp pattern_gaps.cpp peers.cpp
          pending_orders.cpp roster.cpp settings_comparison.cpp shared_bans.cpp shared_settings.cpp
          trace_reader.cpp traces.cpp
  BATCHES 3
  PUBLIC gyre::ban_store gyre::client)
