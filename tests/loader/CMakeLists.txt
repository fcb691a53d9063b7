tensmith_unit_tests(loader PCH hub LINKS tensmith-loader tensmith-target)
