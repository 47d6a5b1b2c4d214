gyre_library(hub
  SOURCES batch.cpp channel_medium.cpp channels.cpp congested_channels.cpp
          delivery.cpp encoding.cpp fanout.cpp
          fanout_backlog.cpp fanouts.cpp gap_notifier.cpp hub.cpp latest.cpp subscriber.cpp
  PUBLIC gyre::proto gyre::runtime
  PRIVATE gyre::medium)
