gyre_test(semaphore CONCURRENT SOURCES semaphore_test.cpp LIBRARIES gyre::asio gyre::backend)
