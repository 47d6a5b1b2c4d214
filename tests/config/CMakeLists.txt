gyre_test(config
  SOURCES centrifugo/features_test.cpp centrifugo/old_keys_test.cpp
          loader/load_test.cpp loader/print_test.cpp loader/reload_test.cpp loader/validate_test.cpp
          schema/secrets_test.cpp schema/text_test.cpp
          sections/channel_test.cpp sections/client_test.cpp sections/engine_test.cpp
          sections/consumers_test.cpp
          sections/http_server_test.cpp sections/map_broker_test.cpp sections/map_test.cpp
          sections/proxy_test.cpp sections/rate_limit_test.cpp sections/shared_poll_test.cpp
          sections/redis_address_test.cpp sections/switches_test.cpp
          sources/files_test.cpp sources/references_test.cpp sources/saved_files_test.cpp
          sources/unknown_keys_test.cpp
  LIBRARIES gyre::config_loader Boost::headers)
target_compile_definitions(config_test PRIVATE GYRE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
