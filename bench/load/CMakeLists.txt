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
# The sources are small and their headers the same: as one unit they compile in a third of the time,
# and the path of a delivery is inlined. The linter needs them apart.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set_target_properties(gyre_load PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()

add_executable(gyre-bench command_line.cpp main.cpp)
target_link_libraries(gyre-bench PRIVATE gyre::load CLI11::CLI11)
set_target_properties(gyre-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${GYRE_OUTPUT_DIR})
install(TARGETS gyre-bench)
