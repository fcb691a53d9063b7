cmake_minimum_required(VERSION 3.25)

set(TENSMITH_LLVM_ROOT "/usr/lib/llvm-22" CACHE PATH "Where LLVM, MLIR and Clang 22 are installed")
if(NOT CMAKE_CXX_COMPILER)
  set(CMAKE_C_COMPILER "${TENSMITH_LLVM_ROOT}/bin/clang")
  set(CMAKE_CXX_COMPILER "${TENSMITH_LLVM_ROOT}/bin/clang++")
endif()
project(Tensmith VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/Toolchain.cmake)
include(cmake/Library.cmake)
include(cmake/Flatbuffers.cmake)
include(cmake/Protobuf.cmake)

# Each layer depends only on those before it.
foreach(layer support dialects formats reference import passes export target runtime plan emit codegen loader driver aot)
  if(EXISTS "${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt")
    add_subdirectory(src/${layer})
  endif()
endforeach()
add_subdirectory(tools)
add_subdirectory(scripts)

enable_testing()
add_subdirectory(tests)
