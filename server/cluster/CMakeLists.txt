gyre_library(cluster
  SOURCES link.cpp messages.cpp orders.cpp peers.cpp roster.cpp shared_bans.cpp
  PUBLIC gyre::session)
