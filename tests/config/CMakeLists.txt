gyre_test(config
  SOURCES engines_test.cpp features_test.cpp files_test.cpp layering_test.cpp
          old_keys_test.cpp print_test.cpp proxies_test.cpp redis_address_test.cpp
          references_test.cpp reload_test.cpp risks_test.cpp saved_files_test.cpp secrets_test.cpp
          switches_test.cpp text_test.cpp unknown_keys_test.cpp validate_test.cpp
  LIBRARIES gyre::config_loader)
target_compile_definitions(config_test PRIVATE GYRE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
