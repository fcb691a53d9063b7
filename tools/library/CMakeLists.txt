# libtensmith: the C API and the command line, with every layer beneath them.
tensmith_exported_library(tensmith "Load, compile and run models of the TensorFlow family" "tensmith_*")
target_sources(libtensmith PRIVATE Archives.cpp)
target_link_libraries(libtensmith PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,tensmith-cli,$<TARGET_NAME_IF_EXISTS:tensmith-api>>")
# Threads and exit handlers of ours may outlive a dlclose. No weak name may bind to another library's definition.
target_link_options(libtensmith PRIVATE LINKER:-z,nodelete,-z,nodynamic-undefined-weak,--as-needed)
# See Archives.cpp.
target_link_options(libtensmith PRIVATE LINKER:--wrap=stdout,--wrap=stderr,--wrap=arc4random)

if(TENSMITH_SELF_CONTAINED)
  find_program(TENSMITH_PYTHON3 python3 REQUIRED)
  set(script "${PROJECT_SOURCE_DIR}/scripts/bundle.py")
  set(bundled "${PROJECT_BINARY_DIR}/lib/tensmith")
  set_target_properties(libtensmith PROPERTIES TENSMITH_SELF_CONTAINED ON INSTALL_RPATH "$ORIGIN/tensmith")
  set_property(TARGET libtensmith APPEND PROPERTY LINK_DEPENDS "${script}")
  add_custom_command(TARGET libtensmith POST_BUILD VERBATIM
                     COMMAND ${TENSMITH_PYTHON3} -S "${script}" $<TARGET_FILE:libtensmith> "${bundled}")
  install(DIRECTORY "${bundled}" DESTINATION lib)
else()
  set_target_properties(libtensmith PROPERTIES INSTALL_RPATH "${TENSMITH_LLVM_ROOT}/lib")
endif()
