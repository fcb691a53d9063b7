add_subdirectory(hub)
