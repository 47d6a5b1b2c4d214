gyre_library(redis_engine
  SOURCES broker.cpp buckets.cpp feed.cpp link.cpp names.cpp occupancy.cpp presence.cpp probe.cpp
          records.cpp redis_engine.cpp resp.cpp router.cpp script.cpp shard.cpp stream_scripts.cpp
          topology.cpp
  BATCHES 2
  PUBLIC gyre::engine
  PRIVATE gyre::asio gyre::http_client gyre::tls OpenSSL::Crypto PkgConfig::HIREDIS)
