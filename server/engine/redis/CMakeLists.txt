gyre_library(redis_engine
  SOURCES broker.cpp buckets.cpp cluster_bus_monitor.cpp connection.cpp map_expiry.cpp
          map_script.cpp map_store.cpp master.cpp names.cpp
          occupancy.cpp pattern_copies.cpp pattern_subscriptions.cpp presence.cpp publish_lease.cpp
          publish_queue.cpp publish_window.cpp publisher_registration.cpp pubsub_client.cpp
          pubsub_probe.cpp records.cpp redis_engine.cpp resp.cpp router.cpp script.cpp
          script_check.cpp server_info.cpp shard.cpp term.cpp topology.cpp
  BATCHES 2
  PUBLIC gyre::engine
  PRIVATE gyre::asio gyre::net OpenSSL::Crypto PkgConfig::HIREDIS)
