# The Protocol Buffers library and its compiler.

find_library(TENSMITH_PROTOBUF protobuf REQUIRED)
find_program(TENSMITH_PROTOC protoc REQUIRED)

# tensmith_protos(<name>) makes the library tensmith-<name> of every .proto file in the current folder. A file imports
# another, and C++ includes its header, by its path under src.
function(tensmith_protos name)
  file(GLOB protos CONFIGURE_DEPENDS "*.proto")
  add_library(tensmith-${name} STATIC)
  foreach(proto ${protos})
    cmake_path(GET proto STEM stem)
    set(stem "${CMAKE_CURRENT_BINARY_DIR}/${stem}")
    add_custom_command(
      OUTPUT "${stem}.pb.h" "${stem}.pb.cc" DEPENDS ${protos}
      COMMAND ${TENSMITH_PROTOC} -I "${PROJECT_SOURCE_DIR}/src" --cpp_out "${PROJECT_BINARY_DIR}/src" "${proto}")
    target_sources(tensmith-${name} PRIVATE "${stem}.pb.h" "${stem}.pb.cc")
  endforeach()
  target_compile_options(tensmith-${name} PRIVATE -w)
  target_link_libraries(tensmith-${name} PUBLIC ${TENSMITH_PROTOBUF})
endfunction()
