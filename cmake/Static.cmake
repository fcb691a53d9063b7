# LLVM, MLIR and the small libraries that libtensmith takes from their archives, so that it needs none of them at run
# time and shows none of them to its process. Every other program links the shared ones, which is quicker.

# The architectures of src/target/Backend.cpp.
set(backends X86 AArch64 ARM RISCV WebAssembly)

find_library(TENSMITH_SHARED_LLVM LLVM PATHS "${TENSMITH_LLVM_ROOT}/lib" NO_DEFAULT_PATH REQUIRED)
find_library(TENSMITH_SHARED_MLIR MLIR PATHS "${TENSMITH_LLVM_ROOT}/lib" NO_DEFAULT_PATH REQUIRED)
set(found OFF)
if(EXISTS "${TENSMITH_LLVM_ROOT}/lib/libLLVMCore.a" AND EXISTS "${TENSMITH_LLVM_ROOT}/lib/libMLIRIR.a")
  set(found ON)
endif()
option(TENSMITH_SELF_CONTAINED "Make libtensmith need only the system's C and C++ libraries" ${found})

set(is_sealed "$<BOOL:$<TARGET_PROPERTY:TENSMITH_SELF_CONTAINED>>")

# tensmith_either(<variable> SHARED <libraries> STATIC <libraries>) sets the variable to what a layer should link.
function(tensmith_either variable)
  cmake_parse_arguments(ARG "" "" "SHARED;STATIC" ${ARGN})
  add_library(${variable} INTERFACE)
  list(TRANSFORM ARG_SHARED REPLACE ".+" "$<$<NOT:${is_sealed}>:\\0>")
  list(TRANSFORM ARG_STATIC REPLACE ".+" "$<${is_sealed}:\\0>")
  target_link_libraries(${variable} INTERFACE ${ARG_SHARED} ${ARG_STATIC})
  set(${variable} ${variable} PARENT_SCOPE)
endfunction()

file(GLOB llvm "${TENSMITH_LLVM_ROOT}/lib/libLLVM*.a")
# The linker reads every archive that it is given, and MLIR has hundreds.
set(mlir Analysis ArithDialect AsmParser BuiltinToLLVMIRTranslation Bytecode* DLTIDialect Debug Dialect DialectUtils
         FuncDialect IR IRDL InferIntRangeCommon *Interface *Interfaces LLVMDialect LLVMIRTransforms
         LLVMToLLVMIRTranslation Observers OptLib PDL* Parser Pass PluginsLib QuantDialect RemarkStreamer Rewrite*
         Support TargetLLVMIRExport Transform[sU]* UBDialect)
list(TRANSFORM mlir REPLACE ".+" "${TENSMITH_LLVM_ROOT}/lib/libMLIR\\0.a")
file(GLOB mlir ${mlir})
list(FILTER llvm EXCLUDE REGEX "/libLLVM(BOLT|Exegesis|Orc|JITLink|TableGen|DWARFLinker)[^/]*$")

# lld starts every backend that LLVM was built with, for link-time optimisation, which we never ask of it.
file(STRINGS "${TENSMITH_LLVM_ROOT}/include/llvm/Config/Targets.def" unused REGEX "^LLVM_TARGET")
list(TRANSFORM unused REPLACE "LLVM_TARGET\\((.*)\\)" "\\1")
list(REMOVE_ITEM unused ${backends})
foreach(backend ${unused})
  list(FILTER llvm EXCLUDE REGEX "/libLLVM${backend}[^/]*$")
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    list(APPEND llvm "-Wl,--defsym=LLVMInitialize${backend}${part}=skipBackend")
  endforeach()
endforeach()
list(APPEND llvm -Wl,--defsym=_Z18getPollyPluginInfov=skipBackend)

tensmith_either(TENSMITH_LLVM SHARED ${TENSMITH_SHARED_LLVM} STATIC ${llvm})
tensmith_either(TENSMITH_MLIR SHARED ${TENSMITH_SHARED_MLIR} STATIC ${mlir})
foreach(name z zstd snappy farmhash)
  string(TOUPPER "TENSMITH_${name}" variable)
  find_library(${variable}_SHARED ${name} REQUIRED)
  find_library(${variable}_STATIC NAMES lib${name}.a ${name} REQUIRED)
  tensmith_either(${variable} SHARED ${${variable}_SHARED} STATIC ${${variable}_STATIC})
endforeach()
