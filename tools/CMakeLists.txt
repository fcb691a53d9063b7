add_subdirectory(tensmith)
add_subdirectory(library)
add_subdirectory(launcher)
