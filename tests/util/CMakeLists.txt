gyre_test(util
  SOURCES encodings_test.cpp glob_test.cpp networks_test.cpp percent_decoding_test.cpp
          url_test.cpp
  LIBRARIES gyre::proto gyre::util)
