gyre_test(api
  SOURCES engine_test.cpp slices_test.cpp ../session/test_node.cpp
  LIBRARIES gyre::api gyre::node_core)
