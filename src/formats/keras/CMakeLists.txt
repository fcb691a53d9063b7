# HDF5's shared library brings curl and a TLS stack for its remote drivers, which would slow every start of the
# program. The archive gives only the objects that are used. Without one, the shared library serves.
find_path(TENSMITH_HDF5_INCLUDE hdf5.h PATH_SUFFIXES hdf5/serial REQUIRED)
find_library(TENSMITH_HDF5 NAMES libhdf5_serial.a libhdf5.a hdf5 REQUIRED)
set(links tensmith-support ${TENSMITH_HDF5} z ${CMAKE_DL_LIBS})
# HDF5 may have been built with the SZIP filter.
foreach(name sz aec)
  find_library(TENSMITH_HDF5_${name} NAMES lib${name}.a ${name})
  if(TENSMITH_HDF5_${name})
    list(APPEND links ${TENSMITH_HDF5_${name}})
  endif()
endforeach()

tensmith_library(keras PCH hub LINKS ${links})
set_source_files_properties(Hdf5.cpp PROPERTIES COMPILE_OPTIONS "-isystem${TENSMITH_HDF5_INCLUDE}")
