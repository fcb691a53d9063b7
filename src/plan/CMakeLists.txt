tensmith_library(plan PCH hub SOURCES *.cpp rewrites/*.cpp LINKS tensmith-reference tensmith-hub tensmith-target)
# Packing is hot, but a precompiled header fixes the optimisation level.
set_source_files_properties(Packing.cpp PROPERTIES COMPILE_OPTIONS "-fvectorize;-fslp-vectorize")
