# carried/ is freestanding. It is compiled for this machine, and for each architecture to the bitcode that objects carry.
find_package(Threads REQUIRED)
tensmith_library(runtime HOT SOURCES *.cpp carried/*.cpp LINKS Threads::Threads)

file(GLOB carried CONFIGURE_DEPENDS carried/*.cpp)
file(GLOB headers CONFIGURE_DEPENDS Abi.h carried/*.h)
set(bitcode)
foreach(triple x86_64-linux aarch64-linux arm-none-eabi riscv32 riscv64 wasm32)
  string(REGEX REPLACE "-.*" "" architecture ${triple})
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${architecture}")
  file(MAKE_DIRECTORY "${folder}")
  list(TRANSFORM carried REPLACE ".*/(.*)\\.cpp" "\\1.bc" OUTPUT_VARIABLE parts)
  add_custom_command(
    OUTPUT "${folder}.bc" DEPENDS ${carried} ${headers} WORKING_DIRECTORY "${folder}"
    COMMAND "${TENSMITH_LLVM_ROOT}/bin/clang++" --target=${triple} -std=c++20 -O2 -fno-unroll-loops -fno-vectorize
            -fno-slp-vectorize -ffreestanding -nostdlibinc -fno-exceptions -fno-math-errno -fno-ident -ffp-contract=off
            -fno-stack-protector -Wno-atomic-alignment "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/="
            -I "${PROJECT_SOURCE_DIR}/src" -emit-llvm -c ${carried}
    COMMAND "${TENSMITH_LLVM_ROOT}/bin/llvm-link" ${parts} -o "${folder}.bc")
  list(APPEND bitcode "${folder}.bc")
endforeach()
set_source_files_properties(Bitcode.cpp PROPERTIES OBJECT_DEPENDS "${bitcode}" COMPILE_OPTIONS
                            "--embed-dir=${CMAKE_CURRENT_BINARY_DIR};-Wno-c23-extensions")
