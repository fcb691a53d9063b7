tensmith_unit_tests(api PCH hub LINKS tensmith-api tensmith-cli)
target_compile_definitions(api-tests PRIVATE TENSMITH_TEST_MODELS="${PROJECT_SOURCE_DIR}/tests/driver/models")
