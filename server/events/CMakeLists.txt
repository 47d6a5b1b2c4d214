gyre_library(events
  SOURCES census.cpp counters.cpp courier.cpp event.cpp journal.cpp memory_occupancy.cpp
          reporter.cpp retry_after.cpp tally.cpp webhook.cpp
  PUBLIC gyre::config gyre::engine
  PRIVATE gyre::http_client OpenSSL::Crypto)
