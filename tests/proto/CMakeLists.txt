gyre_test(proto
  SOURCES
    codec_property_test.cpp
    codec_test.cpp
    event_id_test.cpp
    filter_test.cpp
    fossil_test.cpp
    json_test.cpp
    messages_test.cpp
  LIBRARIES gyre::proto nlohmann_json::nlohmann_json)
