# gyre_embed(TARGET DIRECTORY directory HEADER header FUNCTION name)
#
# Compiles the files of the directory into TARGET. The header declares the function as returning
# std::span<const File>, where File, in the function's namespace, is made of two string views: a
# file's name and its bytes.
function(gyre_embed target)
  cmake_parse_arguments(ARG "" "DIRECTORY;HEADER;FUNCTION" "" ${ARGN})
  # An editor's hidden files and backups stay out.
  file(GLOB files CONFIGURE_DEPENDS ${ARG_DIRECTORY}/[a-z]*[a-z])
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed_script.cmake)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${ARG_DIRECTORY}_files.cpp)
  add_custom_command(OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" -DHEADER=${ARG_HEADER} -DFUNCTION=${ARG_FUNCTION}
            -DOUTPUT=${source} -P ${script}
    DEPENDS ${files} ${script}
    COMMENT "Embedding ${ARG_DIRECTORY}/ in ${target}"
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
endfunction()
