tensmith_unit_tests(runtime LINKS tensmith-runtime)
