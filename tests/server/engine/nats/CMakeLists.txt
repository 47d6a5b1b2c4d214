gyre_test(nats_protocol
  SOURCES duplicate_filter_test.cpp loss_detector_test.cpp protocol_test.cpp
  LIBRARIES gyre::nats_engine)
gyre_test(nats_overload CONCURRENT
  SOURCES overload_test.cpp
  LIBRARIES gyre::asio gyre::nats_engine gyre::server_process)
