tensmith_library(reference PCH hub LINKS tensmith-hub)
# The inner loops are hot, but a precompiled header fixes the optimisation level.
target_compile_options(tensmith-reference PRIVATE -fvectorize -fslp-vectorize)
