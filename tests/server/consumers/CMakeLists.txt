gyre_test(consumers
  SOURCES consumer_test.cpp ../session/test_node.cpp
  LIBRARIES gyre::api gyre::consumer_core gyre::node_core)

add_subdirectory(kafka)
