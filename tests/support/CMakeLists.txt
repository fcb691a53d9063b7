tensmith_unit_tests(support LINKS tensmith-support)
