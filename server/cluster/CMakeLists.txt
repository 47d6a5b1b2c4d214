gyre_library(cluster
  SOURCES link.cpp messages.cpp orders.cpp peers.cpp roster.cpp shared_bans.cpp
  BATCHES 2
  PUBLIC gyre::session)
