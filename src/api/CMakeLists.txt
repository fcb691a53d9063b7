# The C API. tools/library links it into libtensmith.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(sources)
  tensmith_library(api PCH hub LINKS tensmith-aot)
  target_include_directories(tensmith-api PUBLIC "${PROJECT_SOURCE_DIR}/include")
endif()
