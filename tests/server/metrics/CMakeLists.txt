gyre_test(metrics CONCURRENT
  SOURCES metrics_test.cpp
  LIBRARIES gyre::engine gyre::http gyre::node gyre::client)
