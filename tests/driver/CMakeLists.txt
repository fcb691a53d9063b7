tensmith_unit_tests(driver PCH hub LINKS tensmith-driver)
target_compile_definitions(driver-tests PRIVATE TENSMITH_TEST_MODELS="${CMAKE_CURRENT_SOURCE_DIR}/models")
