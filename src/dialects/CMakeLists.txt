add_subdirectory(hub)
add_subdirectory(tfl)
add_subdirectory(stablehlo)
add_subdirectory(tf)
