gyre_library(runtime
  SOURCES flush_pass.cpp log.cpp loop.cpp process.cpp queue_budget.cpp random.cpp send_ring.cpp
          stalled_writers.cpp timer_wheel.cpp
  PUBLIC gyre::metrics gyre::queue gyre::util gyre::writer Boost::headers
  PRIVATE gyre::proto OpenSSL::Crypto spdlog::spdlog PkgConfig::URING)

gyre_library(asio
  SOURCES asio_reactor.cpp loop_threads.cpp socket_poller.cpp
  SEPARATE asio.cpp
  PUBLIC gyre::runtime Boost::headers Threads::Threads)
target_compile_definitions(gyre_asio PUBLIC
  BOOST_ASIO_SEPARATE_COMPILATION BOOST_BEAST_SEPARATE_COMPILATION)
