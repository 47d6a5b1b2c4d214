gyre_library(nats_engine
  SOURCES client.cpp connection.cpp duplicate_filter.cpp loss_detector.cpp nats_engine.cpp
          protocol.cpp server_migration.cpp servers.cpp subjects.cpp subscriptions.cpp
  PUBLIC gyre::engine
  PRIVATE gyre::net)
