tensmith_library(support HOT LINKS ${TENSMITH_LLVM})
