tensmith_unit_tests(reference PCH hub LINKS tensmith-reference)
