# The FlatBuffers library and its schema compiler.

find_library(TENSMITH_FLATBUFFERS_LIBRARY flatbuffers REQUIRED)
find_program(TENSMITH_FLATC flatc REQUIRED)

# tensmith_flatc(<target> <file.fbs> <generated header> [<flags>]) compiles a schema into the current build folder.
function(tensmith_flatc target source header)
  add_custom_command(
    OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/${header}" DEPENDS "${source}"
    COMMAND ${TENSMITH_FLATC} --cpp --scoped-enums --no-warnings ${ARGN} -o "${CMAKE_CURRENT_BINARY_DIR}"
            "${CMAKE_CURRENT_SOURCE_DIR}/${source}")
  add_custom_target(${target} DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/${header}")
endfunction()
