tensmith_unit_tests(passes PCH hub SOURCES "*.cpp" "*/*.cpp" LINKS tensmith-passes)
target_compile_definitions(passes-tests PRIVATE TENSMITH_TESTS="${PROJECT_SOURCE_DIR}/tests")
