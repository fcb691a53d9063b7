find_library(TENSMITH_ZIP zip REQUIRED)
tensmith_library(support HOT LINKS ${TENSMITH_LLVM} ${TENSMITH_ZIP})
