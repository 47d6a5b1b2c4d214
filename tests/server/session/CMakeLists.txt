gyre_test(session
  SOURCES connect_test.cpp crowd_test.cpp map_races_test.cpp map_simulation_test.cpp races_test.cpp
          reload_test.cpp simulation_test.cpp test_node.cpp
  LIBRARIES gyre::node_core)
