gyre_library(metrics
  SOURCES family.cpp instruments.cpp process.cpp series.cpp
  PRIVATE PkgConfig::PROMETHEUS)
