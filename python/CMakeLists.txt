# The extension module, and in build/python a package that imports without being installed.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_DIR
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The domain keeps our types apart from those of other extensions, such as JAX's.
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(tensmith-python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN tensmith ${sources})
target_link_libraries(tensmith-python PRIVATE libtensmith Python::NumPy)
set(package "${CMAKE_CURRENT_BINARY_DIR}/tensmith")
set_target_properties(tensmith-python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}"
                                                 INSTALL_RPATH "$ORIGIN/lib")
if(SKBUILD)
  install(TARGETS tensmith-python DESTINATION . COMPONENT python)
endif()

file(MAKE_DIRECTORY "${package}")
file(GLOB parts CONFIGURE_DEPENDS tensmith/*.py tensmith/*.pyi tensmith/py.typed tensmith/lite)
foreach(part ${parts} "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  cmake_path(GET part FILENAME name)
  file(CREATE_LINK "${part}" "${package}/${name}" SYMBOLIC)
endforeach()
