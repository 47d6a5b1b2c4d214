gyre_test(config
  SOURCES files_test.cpp layering_test.cpp print_test.cpp proxies_test.cpp text_test.cpp
          validate_test.cpp
  LIBRARIES gyre::config_loader)
