gyre_test(cluster
  SOURCES cluster_test.cpp compatibility_check_test.cpp orders_test.cpp traces_test.cpp shared_settings_test.cpp
  LIBRARIES gyre::cluster gyre::engine)
