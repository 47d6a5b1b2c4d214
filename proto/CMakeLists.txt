gyre_library(proto SOURCES base64.cpp utf8.cpp)
