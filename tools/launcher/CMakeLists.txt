add_executable(tensmith Launcher.c)
target_link_libraries(tensmith PRIVATE libtensmith)
tensmith_relocatable(tensmith "$ORIGIN/../lib")
install(TARGETS tensmith DESTINATION bin)

# The build folder is laid out like an installation, so either can be in CMAKE_PREFIX_PATH.
configure_file("${PROJECT_SOURCE_DIR}/cmake/TensmithConfig.cmake" "${PROJECT_BINARY_DIR}/lib/cmake/Tensmith/TensmithConfig.cmake" COPYONLY)
install(FILES "${PROJECT_SOURCE_DIR}/cmake/TensmithConfig.cmake" DESTINATION lib/cmake/Tensmith)
