# The shared libraries that users link, and how they are installed.

set(TENSMITH_ABI_VERSION 1)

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
    ${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${TENSMITH_ABI_VERSION} LINK_DEPENDS "${script}"
                         LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib" LINK_DEPENDS_NO_SHARED ON)
  target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}/include")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script},--undefined-version,--gc-sections,-Bsymbolic")
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  tensmith_relocatable(${target} "$ORIGIN")
  install(TARGETS ${target} DESTINATION lib)
endfunction()

# tensmith_relocatable(<target> <path>) makes a target find its libraries alike where it is built and where it is installed.
function(tensmith_relocatable target path)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${path}" BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# tensmith_compat_library(<name> EXPORTS <patterns>...) makes libtensmith_<name> of the current folder: another
# project's C API over ours.
function(tensmith_compat_library name)
  cmake_parse_arguments(ARG "" "" "EXPORTS" ${ARGN})
  tensmith_exported_library(tensmith_${name} "A C API of TensorFlow's over Tensmith" ${ARG_EXPORTS})
  tensmith_configure(libtensmith_${name} HOT LINKS libtensmith ${ARG_UNPARSED_ARGUMENTS})
endfunction()
