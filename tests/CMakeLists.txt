# Each folder that mirrors one of src/ holds that layer's unit tests.
find_package(GTest REQUIRED)

# tensmith_unit_tests(<name> ...) makes a test program of the folder; the arguments are tensmith_configure's.
function(tensmith_unit_tests name)
  add_executable(${name}-tests)
  tensmith_configure(${name}-tests ${ARGN})
  target_include_directories(${name}-tests PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(${name}-tests PRIVATE GTest::gtest_main GTest::gmock)
  add_test(NAME ${name} COMMAND ${name}-tests --gtest_brief=1)
endfunction()

file(GLOB folders CONFIGURE_DEPENDS "*/CMakeLists.txt")
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()

find_program(TENSMITH_LIT lit PATHS "${TENSMITH_LLVM_ROOT}/bin" NO_DEFAULT_PATH REQUIRED)
add_test(NAME lit
         COMMAND ${TENSMITH_LIT} --succinct --verbose "-Dtools=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}:${TENSMITH_LLVM_ROOT}/bin"
                 "-Doutput=${CMAKE_CURRENT_BINARY_DIR}/lit" "${CMAKE_CURRENT_SOURCE_DIR}")
