tensmith_library(codegen PCH hub LINKS tensmith-emit tensmith-runtime)
