gyre_test(runtime CONCURRENT
  SOURCES log_throttle_test.cpp loop_test.cpp process_test.cpp queue_budget_test.cpp
          reloadable_test.cpp send_ring_test.cpp timer_wheel_test.cpp work_queue_test.cpp
  LIBRARIES gyre::asio gyre::runtime)
