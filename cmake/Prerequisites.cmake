# Finds LLVM and its Clang, or says what to install: pip runs this build for people who have never seen ./dev.

set(root "/usr/lib/llvm-22")
if(DEFINED ENV{TENSMITH_LLVM_ROOT})
  set(root "$ENV{TENSMITH_LLVM_ROOT}")
endif()
set(TENSMITH_LLVM_ROOT "${root}" CACHE PATH "Where LLVM, MLIR and Clang 22 are installed")

foreach(file bin/clang++ bin/mlir-tblgen include/llvm/Config/Targets.def include/mlir/IR/Types.h include/lld/Common/Driver.h)
  if(NOT EXISTS "${TENSMITH_LLVM_ROOT}/${file}")
    file(READ "${CMAKE_CURRENT_SOURCE_DIR}/dev" script)
    string(REGEX MATCH "BUILD_PACKAGES=\\(([^)]*)\\)" packages "${script}")
    string(REGEX REPLACE "[ \n]+" " " packages "${CMAKE_MATCH_1}")
    set(missing "${TENSMITH_LLVM_ROOT}/${file}")
    unset(TENSMITH_LLVM_ROOT CACHE)
    message(FATAL_ERROR "Building Tensmith needs LLVM, MLIR, Clang and LLD 22, but ${missing} is missing. "
                        "A wheel, a tarball or a .deb needs none of them. To build on Debian 12, first run:\n"
                        "  sudo apt-get install${packages}python3-dev\n"
                        "On another system, install the equivalents and set TENSMITH_LLVM_ROOT to LLVM's prefix.")
  endif()
endforeach()

if(NOT CMAKE_CXX_COMPILER)
  set(CMAKE_C_COMPILER "${TENSMITH_LLVM_ROOT}/bin/clang")
  set(CMAKE_CXX_COMPILER "${TENSMITH_LLVM_ROOT}/bin/clang++")
endif()
