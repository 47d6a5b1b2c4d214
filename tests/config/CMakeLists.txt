gyre_test(config
  SOURCES load_test.cpp print_test.cpp reload_test.cpp risks_test.cpp validate_test.cpp
          centrifugo/features_test.cpp centrifugo/old_keys_test.cpp
          schema/secrets_test.cpp schema/text_test.cpp
          sections/engine_test.cpp sections/proxy_test.cpp sections/rate_limit_test.cpp
          sections/redis_address_test.cpp sections/switches_test.cpp
          sources/files_test.cpp sources/references_test.cpp sources/saved_files_test.cpp
          sources/unknown_keys_test.cpp
  LIBRARIES gyre::config_loader)
target_compile_definitions(config_test PRIVATE GYRE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
