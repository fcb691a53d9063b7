# The parser is apart from the rest: it needs no MLIR, and CLI11 takes three times as long to compile with optimisation.
find_package(CLI11 REQUIRED)
tensmith_library(flags SOURCES Flags.cpp LINKS CLI11::CLI11)
target_compile_options(tensmith-flags PRIVATE -O0)
target_compile_definitions(tensmith-flags PRIVATE TENSMITH_VERSION="${PROJECT_VERSION}")

tensmith_library(cli PCH hub SOURCES Main.cpp Arguments.cpp ProgressLine.cpp "commands/*.cpp" LINKS tensmith-flags tensmith-aot)
