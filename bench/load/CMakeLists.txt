gyre_library(load_wire SOURCES wire.cpp)

gyre_library(load
  SOURCES
    centrifugo_protocol.cpp
    client.cpp
    delivery_checker.cpp
    nats_protocol.cpp
    nchan_protocol.cpp
    poller.cpp
    process_meter.cpp
    protocol.cpp
    publisher.cpp
    report.cpp
    run.cpp
    schedule.cpp
    tcp_connection.cpp
    traffic.cpp
  PUBLIC gyre::load_wire
  PRIVATE gyre::auth gyre::proto gyre::runtime fmt::fmt OpenSSL::SSL ZLIB::ZLIB)

gyre_library(load_crowd
  SOURCES
    crowd/api_calls.cpp
    crowd/api_client.cpp
    crowd/arrivals.cpp
    crowd/crowd_run.cpp
    crowd/crowds.cpp
    crowd/json_client.cpp
    crowd/large_inputs.cpp
    crowd/map_mirror.cpp
    crowd/maps.cpp
    crowd/probe.cpp
    crowd/publications.cpp
    crowd/rooms.cpp
    crowd/stalled_clients.cpp
  PUBLIC gyre::load
  PRIVATE gyre::auth gyre::proto gyre::runtime fmt::fmt OpenSSL::SSL)

gyre_program(gyre-bench SOURCES command_line.cpp main.cpp PRIVATE gyre::load_crowd CLI11::CLI11)
install(TARGETS gyre-bench)
