gyre_test(engine_contract SOURCES contract_test.cpp LIBRARIES gyre::engine)
gyre_test(memory_engine CONCURRENT SOURCES memory_test.cpp LIBRARIES gyre::engine)

add_subdirectory(nats)
