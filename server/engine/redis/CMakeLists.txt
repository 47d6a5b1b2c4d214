gyre_library(redis_engine
  SOURCES broker.cpp buckets.cpp bus_watch.cpp feed.cpp feed_window.cpp lease.cpp link.cpp
          master.cpp membership.cpp names.cpp occupancy.cpp presence.cpp probe.cpp publish_queue.cpp
          records.cpp redis_engine.cpp resp.cpp router.cpp script.cpp server_info.cpp shard.cpp
          stream_scripts.cpp term.cpp topology.cpp trial.cpp
  BATCHES 2
  PUBLIC gyre::engine
  PRIVATE gyre::asio gyre::net OpenSSL::Crypto PkgConfig::HIREDIS)
