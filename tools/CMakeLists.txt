add_subdirectory(tensmith)
