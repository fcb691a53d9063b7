# The shared libraries that users link, and how they are installed.

file(STRINGS include/tensmith/tensmith.h TENSMITH_API_MAJOR REGEX "^#define TENSMITH_API_MAJOR ")
string(REGEX MATCH "[0-9]+" TENSMITH_API_MAJOR "${TENSMITH_API_MAJOR}")

# All that is installed.
add_custom_target(products)

# tensmith_exported_library(<name> <description> <patterns>...) makes the target lib<name>: a shared library that shows
# only the symbols that match the patterns, with its pkg-config file.
function(tensmith_exported_library name description)
  set(target lib${name})
  add_library(${target} SHARED)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${name}.map")
  # The thread pool's names are for generated code alone.
  set(hidden tensmith_pool_start tensmith_pool_run tensmith_pool_stop *)
  file(CONFIGURE OUTPUT "${script}" CONTENT "{ global: ${ARGN}; local: ${hidden}; };\n")
  set_target_properties(
    ${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${TENSMITH_API_MAJOR} LINK_DEPENDS "${script}"
                         LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib" LINK_DEPENDS_NO_SHARED ON)
  target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}/include")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script},--undefined-version,--gc-sections,-Bsymbolic")
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  tensmith_relocatable(${target} "$ORIGIN")
  add_dependencies(products ${target})

  set(includes "-I\${includedir}")
  if(NOT name STREQUAL "tensmith")
    string(APPEND includes " -I\${includedir}/tensmith/compat")
  endif()
  if(SKBUILD)
    # A wheel cannot hold a link, and would get a second copy.
    install(TARGETS ${target} LIBRARY DESTINATION lib NAMELINK_SKIP)
    set(linked ":${target}.so.${TENSMITH_API_MAJOR}")
  else()
    install(TARGETS ${target} LIBRARY DESTINATION lib)
    set(linked ${name})
  endif()
  configure_file("${PROJECT_SOURCE_DIR}/cmake/Library.pc.in" "${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc" @ONLY)
endfunction()

# tensmith_relocatable(<target> <path>) makes a target find its libraries alike where it is built and where it is installed.
function(tensmith_relocatable target path)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${path}" BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# tensmith_compat_library(<name> EXPORTS <patterns>...) makes libtensmith_<name> of the current folder: another
# project's C API over ours.
function(tensmith_compat_library name)
  cmake_parse_arguments(ARG "" "" "EXPORTS" ${ARGN})
  tensmith_exported_library(tensmith_${name} "The ${name} C API over libtensmith" ${ARG_EXPORTS})
  target_include_directories(libtensmith_${name} PUBLIC "${PROJECT_SOURCE_DIR}/include/tensmith/compat")
  tensmith_configure(libtensmith_${name} HOT LINKS libtensmith ${ARG_UNPARSED_ARGUMENTS})
endfunction()
