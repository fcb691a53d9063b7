tensmith_library(emit PCH hub LINKS tensmith-plan)
