tensmith_library(target LINKS tensmith-support)
