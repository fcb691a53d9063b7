# The parser is apart from the rest: it needs no MLIR, and CLI11 takes three times as long to compile with optimisation.
find_package(CLI11 REQUIRED)
tensmith_library(arguments SOURCES Arguments.cpp LINKS CLI11::CLI11 tensmith-driver)
target_compile_options(tensmith-arguments PRIVATE -O0)
target_compile_definitions(tensmith-arguments PRIVATE TENSMITH_VERSION="${PROJECT_VERSION}")

add_executable(tensmith)
tensmith_configure(tensmith PCH hub SOURCES Main.cpp "commands/*.cpp" LINKS tensmith-arguments tensmith-driver)
target_include_directories(tensmith PRIVATE .)
