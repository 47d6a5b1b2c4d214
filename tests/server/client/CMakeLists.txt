gyre_test(client
  SOURCES backlog_test.cpp gap_test.cpp keep_alive_test.cpp position_check_test.cpp
          rate_limits_test.cpp registry_test.cpp state_page_cache_test.cpp ../session/test_node.cpp
  LIBRARIES gyre::node_core)
