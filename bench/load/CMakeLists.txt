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

gyre_library(load_crowd
  SOURCES
    crowd/api_calls.cpp
    crowd/api_client.cpp
    crowd/arrivals.cpp
    crowd/crowd_run.cpp
    crowd/crowds.cpp
    crowd/json_client.cpp
    crowd/probe.cpp
    crowd/publications.cpp
    crowd/rooms.cpp
    crowd/slow_backend.cpp
  PUBLIC gyre::load
  PRIVATE gyre::auth gyre::proto gyre::runtime fmt::fmt OpenSSL::SSL)

gyre_program(gyre-bench SOURCES command_line.cpp main.cpp PRIVATE gyre::load_crowd CLI11::CLI11)
install(TARGETS gyre-bench)
