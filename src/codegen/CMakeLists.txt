tensmith_library(codegen PCH hub LINKS tensmith-hub tensmith-target)
