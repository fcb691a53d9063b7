tensmith_library(reference PCH hub SOURCES *.cpp */*.cpp LINKS tensmith-hub farmhash icuuc re2)
# The inner loops are hot, but a precompiled header fixes the optimisation level.
target_compile_options(tensmith-reference PRIVATE -fvectorize -fslp-vectorize)
# Clang reports a deprecated call inside the stable_sort of libstdc++ 12.
set_source_files_properties(Search.cpp Suppression.cpp PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)
