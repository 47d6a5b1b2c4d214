gyre_test(session
  SOURCES backlog_test.cpp crowd_test.cpp gap_test.cpp keep_alive_test.cpp orders_test.cpp
          position_test.cpp races_test.cpp rate_limits_test.cpp reconnect_test.cpp reload_test.cpp
          simulation_test.cpp test_node.cpp
  LIBRARIES gyre::node_core)
