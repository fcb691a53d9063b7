# Every build compiles both, but only the build for fuzzing can link the first.
add_library(fuzz-engine OBJECT)
tensmith_configure(fuzz-engine PCH hub SOURCES Engine.cpp LINKS tensmith-fuzz-targets)
add_executable(tensmith-fuzz-text)
tensmith_configure(tensmith-fuzz-text PCH hub SOURCES Texts.cpp LINKS tensmith-fuzz-targets)

if(TENSMITH_FUZZ)
  add_executable(tensmith-fuzz)
  target_link_libraries(tensmith-fuzz PRIVATE fuzz-engine)
  target_link_options(tensmith-fuzz PRIVATE -fsanitize=fuzzer -no-pie)
  target_link_options(tensmith-fuzz-targets INTERFACE -fsanitize=address,undefined)
endif()
