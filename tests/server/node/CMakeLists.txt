gyre_test(node
  SOURCES heap_trimmer_test.cpp
  LIBRARIES gyre::node gyre::runtime)
