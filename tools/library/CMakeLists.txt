# libtensmith: the C API and the command line, with every layer beneath them.
tensmith_exported_library(tensmith "Load, compile and run models of the TensorFlow family" "tensmith_*")
target_sources(libtensmith PRIVATE Archives.cpp)
target_link_libraries(libtensmith PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,tensmith-cli,$<TARGET_NAME_IF_EXISTS:tensmith-api>>")
# Threads and exit handlers of ours may outlive a dlclose.
target_link_options(libtensmith PRIVATE LINKER:-z,nodelete,-z,pack-relative-relocs,--as-needed)
target_link_options(libtensmith PRIVATE LINKER:-z,nodynamic-undefined-weak,--wrap=stdout,--wrap=stderr)
set_target_properties(libtensmith PROPERTIES TENSMITH_SELF_CONTAINED ${TENSMITH_SELF_CONTAINED})
if(NOT TENSMITH_SELF_CONTAINED)
  set_property(TARGET libtensmith APPEND PROPERTY INSTALL_RPATH "${TENSMITH_LLVM_ROOT}/lib")
endif()
