# The targets and their mutators are not instrumented, so that only the readers' code counts as coverage.
tensmith_library(fuzz-targets PCH hub SOURCES Exercise.cpp Mutat*.cpp T*.cpp LINKS tensmith-driver)
target_include_directories(tensmith-fuzz-targets PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_compile_definitions(tensmith-fuzz-targets PUBLIC TENSMITH_SOURCES="${PROJECT_SOURCE_DIR}")
tensmith_unit_tests(fuzz PCH hub SOURCES FindingsTest.cpp LINKS tensmith-fuzz-targets)
set_tests_properties(fuzz PROPERTIES LABELS slow)
add_subdirectory(engine)
