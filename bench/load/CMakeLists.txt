gyre_library(load_wire SOURCES wire.cpp)

gyre_library(load
  SOURCES
    centrifugo_dialect.cpp
    client.cpp
    dialect.cpp
    ledger.cpp
    link.cpp
    meter.cpp
    nats_dialect.cpp
    nchan_dialect.cpp
    poller.cpp
    publisher.cpp
    report.cpp
    run.cpp
    schedule.cpp
    traffic.cpp
  PUBLIC gyre::load_wire
  PRIVATE gyre::auth gyre::proto gyre::runtime fmt::fmt OpenSSL::SSL)
gyre_compile_as_one(gyre_load)  # Which also inlines the path of a delivery.

add_executable(gyre-bench command_line.cpp main.cpp)
target_link_libraries(gyre-bench PRIVATE gyre::load CLI11::CLI11)
set_target_properties(gyre-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${GYRE_OUTPUT_DIR})
install(TARGETS gyre-bench)
