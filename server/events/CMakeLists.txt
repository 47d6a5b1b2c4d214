gyre_library(events
  SOURCES connection_event_queue.cpp event.cpp event_metrics.cpp memory_occupancy.cpp
          occupancy_counts.cpp occupancy_reporter.cpp reporter.cpp webhook.cpp webhook_sender.cpp
  PUBLIC gyre::config gyre::engine
  PRIVATE gyre::auth gyre::http_client OpenSSL::Crypto)
