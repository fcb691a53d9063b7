# LLVM and MLIR, as TENSMITH_LLVM and TENSMITH_MLIR. These stand for the archives in a target that has the property
# TENSMITH_SELF_CONTAINED, and in every other for the shared libraries, which link ten times as fast.

set(folder "${TENSMITH_LLVM_ROOT}/lib")
set(has_archives OFF)
if(EXISTS "${folder}/libLLVMCore.a" AND EXISTS "${folder}/libMLIRIR.a")
  set(has_archives ON)
endif()
option(TENSMITH_SELF_CONTAINED "Make libtensmith need only the system's C and C++ libraries" ${has_archives})

# The linker reads every archive that it is given, and MLIR has hundreds.
set(MLIR_archives
    Analysis ArithDialect AsmParser BuiltinToLLVMIRTranslation Bytecode* DLTIDialect Debug Dialect DialectUtils
    FuncDialect IR IRDL InferIntRangeCommon *Interface *Interfaces LLVMDialect LLVMIRTransforms LLVMToLLVMIRTranslation
    Observers OptLib PDL* Parser Pass PluginsLib QuantDialect RemarkStreamer Rewrite* Support TargetLLVMIRExport
    Transforms TransformUtils UBDialect)
list(TRANSFORM MLIR_archives REPLACE ".+" "${folder}/libMLIR\\0.a")
file(GLOB MLIR_archives ${MLIR_archives})
file(GLOB LLVM_archives "${folder}/libLLVM*.a")
list(FILTER LLVM_archives EXCLUDE REGEX "/libLLVM(BOLT|Exegesis|Orc|JITLink|TableGen|DWARFLinker)[^/]*$")

# lld starts every backend that LLVM was built with, and Polly, for link-time optimisation, which we never ask of it.
# Only those of src/target/Backend.cpp are linked.
file(STRINGS "${TENSMITH_LLVM_ROOT}/include/llvm/Config/Targets.def" unused REGEX "^LLVM_TARGET")
list(TRANSFORM unused REPLACE "LLVM_TARGET\\((.*)\\)" "\\1")
list(REMOVE_ITEM unused X86 AArch64 ARM RISCV WebAssembly)
foreach(backend ${unused})
  list(FILTER LLVM_archives EXCLUDE REGEX "/libLLVM${backend}[^/]*$")
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    list(APPEND LLVM_archives "-Wl,--defsym=LLVMInitialize${backend}${part}=skipBackend")
  endforeach()
endforeach()
list(APPEND LLVM_archives -Wl,--defsym=_Z18getPollyPluginInfov=skipBackend)

set(is_static "$<BOOL:$<TARGET_PROPERTY:TENSMITH_SELF_CONTAINED>>")
foreach(name LLVM MLIR)
  find_library(TENSMITH_SHARED_${name} ${name} PATHS "${folder}" NO_DEFAULT_PATH REQUIRED)
  list(TRANSFORM ${name}_archives REPLACE ".+" "$<${is_static}:\\0>")
  set(TENSMITH_${name} upstream-${name})
  add_library(upstream-${name} INTERFACE)
  target_link_libraries(upstream-${name} INTERFACE "$<$<NOT:${is_static}>:${TENSMITH_SHARED_${name}}>" ${${name}_archives})
endforeach()
