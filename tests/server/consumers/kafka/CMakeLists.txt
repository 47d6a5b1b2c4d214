gyre_test(kafka SOURCES read_position_test.cpp LIBRARIES gyre::kafka_source)
