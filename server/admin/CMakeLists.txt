include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

gyre_library(admin
  SOURCES auth.cpp form.cpp login_throttle.cpp page.cpp page_json.cpp routes.cpp tail.cpp tokens.cpp
          views.cpp
  PUBLIC gyre::api gyre::http
  PRIVATE gyre::auth gyre::cluster gyre::transport)
gyre_embed(gyre_admin DIRECTORY page HEADER server/admin/page.hpp FUNCTION gyre::admin::page_files)
