gyre_test(util
  SOURCES networks_test.cpp percent_decoding_test.cpp url_test.cpp
  LIBRARIES gyre::util)
