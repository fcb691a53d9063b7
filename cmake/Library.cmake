# How a folder of sources becomes a library: generated ODS code, precompiled headers, dependencies.

# tensmith_tablegen(<target> <file.td> <output>=<generator> ...) runs mlir-tblgen once for each output.
function(tensmith_tablegen target source)
  set(outputs)
  foreach(pair ${ARGN})
    string(REPLACE "=" ";" pair "${pair}")
    list(GET pair 0 output)
    list(GET pair 1 generator)
    set(output "${CMAKE_CURRENT_BINARY_DIR}/${output}")
    add_custom_command(
      OUTPUT "${output}" DEPFILE "${output}.d" DEPENDS "${source}"
      COMMAND ${TENSMITH_TBLGEN} -gen-${generator} -I "${TENSMITH_LLVM_ROOT}/include" -I "${PROJECT_SOURCE_DIR}/src"
              --write-if-changed "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o "${output}" -d "${output}.d")
    list(APPEND outputs "${output}")
  endforeach()
  add_custom_target(${target} DEPENDS ${outputs})
endfunction()

# tensmith_precompile(<name> <header> [<targets that generate its includes>]) defines a header for `PCH <name>`.
function(tensmith_precompile name header)
  set(pch "${PROJECT_BINARY_DIR}/${name}.pch")
  list(TRANSFORM TENSMITH_INCLUDES PREPEND "-I" OUTPUT_VARIABLE includes)
  list(TRANSFORM TENSMITH_SYSTEM_INCLUDES PREPEND "-isystem" OUTPUT_VARIABLE system)
  separate_arguments(user UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
  set(compile ${CMAKE_CXX_COMPILER} -std=c++20 ${user} ${TENSMITH_FLAGS} ${includes} ${system} -x c++-header
              "${CMAKE_CURRENT_SOURCE_DIR}/${header}")
  if(name MATCHES "-sanitized$")
    list(APPEND compile ${TENSMITH_FUZZ_FLAGS})
  elseif(TENSMITH_FUZZ)
    tensmith_precompile(${name}-sanitized ${header} ${ARGN})
  endif()
  add_custom_command(
    OUTPUT "${pch}" DEPFILE "${pch}.d" DEPENDS "${header}" ${ARGN}
    COMMAND ${compile} -fpch-instantiate-templates -Xclang -fno-pch-timestamp -MD -MF "${pch}.d" -o "${pch}"
    COMMAND ${compile} -E -P | sha256sum > "${pch}.sum")
  add_custom_target(${name}-pch DEPENDS "${pch}")
endfunction()

# tensmith_configure(<target> [HOT] [PCH <name>] [LINKS <libraries>] [AFTER <targets>] [SOURCES <patterns>])
# gives a target every .cpp file of the current folder, or those that the patterns match.
function(tensmith_configure target)
  cmake_parse_arguments(ARG "HOT" "PCH" "LINKS;AFTER;SOURCES" ${ARGN})
  if(NOT ARG_SOURCES)
    set(ARG_SOURCES "*.cpp")
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  target_sources(${target} PRIVATE ${sources})
  target_link_libraries(${target} PUBLIC ${ARG_LINKS})
  if(ARG_HOT)
    target_compile_options(${target} PRIVATE -O2)
  endif()
  tensmith_sanitizers(sanitizers)
  target_compile_options(${target} PRIVATE ${sanitizers})
  if(ARG_PCH)
    if(sanitizers)
      string(APPEND ARG_PCH -sanitized)
    endif()
    set(pch "${PROJECT_BINARY_DIR}/${ARG_PCH}.pch")
    target_compile_options(${target} PRIVATE "SHELL:-include-pch ${pch}")
    set_source_files_properties(${sources} PROPERTIES OBJECT_DEPENDS "${pch}")
    list(APPEND ARG_AFTER ${ARG_PCH}-pch)
  endif()
  if(ARG_AFTER)
    add_dependencies(${target} ${ARG_AFTER})
  endif()
endfunction()

# tensmith_library(<name> ...) makes the static library tensmith-<name>; the arguments are tensmith_configure's.
function(tensmith_library name)
  add_library(tensmith-${name} STATIC)
  tensmith_configure(tensmith-${name} ${ARGN})
endfunction()
