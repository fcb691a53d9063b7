# The C API. tools/library links it into libtensmith, beside the command line, whose flags and commands it uses.
tensmith_library(api PCH hub LINKS tensmith-aot)
target_include_directories(tensmith-api PUBLIC "${PROJECT_SOURCE_DIR}/include")
set_property(SOURCE Boundary.cpp APPEND PROPERTY COMPILE_DEFINITIONS TENSMITH_VERSION="${PROJECT_VERSION}")
