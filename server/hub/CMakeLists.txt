gyre_library(hub
  SOURCES push_batch.cpp channel_medium.cpp channel_service.cpp congested_channels.cpp
          conflater.cpp delivery.cpp encoding.cpp fanout.cpp fanout_backlog.cpp gap_notifier.cpp
          hub.cpp map_service.cpp publish_trace.cpp stream_cursor.cpp subscriber.cpp
  PUBLIC gyre::config gyre::proto gyre::runtime gyre::trace
  PRIVATE gyre::medium)
