gyre_test(permits CONCURRENT SOURCES permits_test.cpp LIBRARIES gyre::asio gyre::backend)
