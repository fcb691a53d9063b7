# Only the linter needs this, and Clang's headers with it.
add_library(tidy-scope MODULE EXCLUDE_FROM_ALL TidyScope.cpp)
target_compile_options(tidy-scope PRIVATE -O0)
