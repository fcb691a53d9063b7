# The targets and their emulators also serve tests/hunt.
tensmith_library(test-targets PCH hub SOURCES Emulator.cpp Targets.cpp LINKS tensmith-driver)
target_include_directories(tensmith-test-targets PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_compile_definitions(tensmith-test-targets PRIVATE TENSMITH_LLVM_BIN="${TENSMITH_LLVM_ROOT}/bin"
                                                         TENSMITH_GUEST="${CMAKE_CURRENT_SOURCE_DIR}/guest")
tensmith_unit_tests(codegen PCH hub SOURCES Sweep.cpp *Test.cpp LINKS tensmith-test-targets)
# The quick loop checks the host's code. The other instruction sets run as three tests, so that they share the cores.
set_tests_properties(codegen PROPERTIES ENVIRONMENT "GTEST_FILTER=-*/x86_*:*/arm_*:*/other_*")
foreach(family x86 arm other)
  add_test(NAME codegen-${family} COMMAND codegen-tests --gtest_brief=1 --gtest_filter=*/${family}_*)
  set_tests_properties(codegen-${family} PROPERTIES LABELS slow)
endforeach()
