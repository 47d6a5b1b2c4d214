# Installs queue/ alone, moves the installation, and builds and runs package/ against it.
# Takes -DWORK=a scratch directory, -DGENERATOR= and -DCOMPILER=.

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(tools -G ${GENERATOR} -DCMAKE_CXX_COMPILER=${COMPILER})
file(REMOVE_RECURSE ${WORK})

run(${CMAKE_COMMAND} ${tools} -S ${CMAKE_CURRENT_LIST_DIR}/../../queue -B ${WORK}/queue)
run(${CMAKE_COMMAND} --install ${WORK}/queue --prefix ${WORK}/installed)
file(RENAME ${WORK}/installed ${WORK}/moved)

run(${CMAKE_COMMAND} ${tools} -S ${CMAKE_CURRENT_LIST_DIR}/package -B ${WORK}/user
    -DCMAKE_PREFIX_PATH=${WORK}/moved)
run(${CMAKE_COMMAND} --build ${WORK}/user)

execute_process(COMMAND ${WORK}/user/squares OUTPUT_VARIABLE sum COMMAND_ERROR_IS_FATAL ANY)
if(NOT sum STREQUAL "338350")
  message(FATAL_ERROR "The squares of 1 to 100 came to '${sum}'")
endif()
