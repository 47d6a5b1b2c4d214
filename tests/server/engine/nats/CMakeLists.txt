gyre_test(nats_protocol SOURCES protocol_test.cpp LIBRARIES gyre::nats_engine)
