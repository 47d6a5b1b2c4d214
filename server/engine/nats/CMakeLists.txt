gyre_library(nats_engine
  SOURCES beacons.cpp connection.cpp duplicate_filter.cpp handover.cpp link.cpp nats_engine.cpp
          protocol.cpp servers.cpp subjects.cpp subscriptions.cpp
  PUBLIC gyre::engine
  PRIVATE gyre::net)
