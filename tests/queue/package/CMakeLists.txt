# A project outside Gyre that uses the installed package.
cmake_minimum_required(VERSION 3.25)
project(squares LANGUAGES CXX)

find_package(gyre-queue CONFIG REQUIRED)

add_executable(squares squares.cpp)
target_link_libraries(squares PRIVATE gyre::queue)
