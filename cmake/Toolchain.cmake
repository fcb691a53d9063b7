# Compiler flags, the compiler cache, and the upstream LLVM and MLIR libraries.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# Most of the code builds IR and is not hot, so it is compiled at -O1; libraries marked HOT get -O2.
# Contraction stays off so that the interpreter and the constant folder round alike on every host.
set(TENSMITH_FLAGS -O1 -fPIC -fvisibility-inlines-hidden -ffp-contract=off -Wall -Wextra -Werror -Wno-unused-parameter
                   -Wno-missing-field-initializers -DNDEBUG)
add_compile_options(${TENSMITH_FLAGS})
add_link_options(-fuse-ld=lld)

set(TENSMITH_INCLUDES "${PROJECT_SOURCE_DIR}/src")
set(TENSMITH_SYSTEM_INCLUDES "${TENSMITH_LLVM_ROOT}/include" "${PROJECT_BINARY_DIR}/src")
include_directories(${TENSMITH_INCLUDES})
include_directories(SYSTEM ${TENSMITH_SYSTEM_INCLUDES})

find_program(TENSMITH_CCACHE ccache)
if(TENSMITH_CCACHE)
  # The precompiled header is known by a checksum of its text, so checkouts in different folders share results.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 CCACHE_PCH_EXTSUM=1 CCACHE_DEPEND=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${TENSMITH_CCACHE})
endif()

find_program(TENSMITH_TBLGEN mlir-tblgen PATHS "${TENSMITH_LLVM_ROOT}/bin" NO_DEFAULT_PATH REQUIRED)
