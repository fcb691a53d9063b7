# What an installation holds besides the program and the libraries, and the tarball and the .deb that CPack makes of it.
# The build folder is laid out like an installation, so either can be in CMAKE_PREFIX_PATH.

file(CREATE_LINK "${PROJECT_SOURCE_DIR}/include" "${PROJECT_BINARY_DIR}/include" SYMBOLIC)
install(DIRECTORY include/ DESTINATION include)

include(CMakePackageConfigHelpers)
set(folder "${PROJECT_BINARY_DIR}/lib/cmake/Tensmith")
configure_file(cmake/TensmithConfig.cmake.in "${folder}/TensmithConfig.cmake" @ONLY)
write_basic_package_version_file("${folder}/TensmithConfigVersion.cmake" COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/cmake" "${PROJECT_BINARY_DIR}/lib/pkgconfig" DESTINATION lib)

if(SKBUILD)
  set(licences "${SKBUILD_METADATA_DIR}/licenses/bundled")
  # The extension holds nanobind, and with it a hash map whose licence opens each of its headers.
  get_directory_property(nanobind DIRECTORY python DEFINITION nanobind_DIR)
  file(GLOB text "${nanobind}/../../nanobind-*.dist-info/licenses/LICENSE")
  install(FILES ${text} DESTINATION "${licences}" RENAME nanobind.txt)
  file(READ "${nanobind}/../ext/robin_map/include/tsl/robin_map.h" text)
  string(REGEX REPLACE "#ifndef.*" "" text "${text}")
  file(WRITE "${PROJECT_BINARY_DIR}/robin-map.txt" "${text}")
  install(FILES "${PROJECT_BINARY_DIR}/robin-map.txt" DESTINATION "${licences}")
else()
  set(licences share/doc/tensmith/bundled)
  install(FILES LICENSE DESTINATION share/doc/tensmith RENAME copyright)
  install(FILES README.md DESTINATION share/doc/tensmith)
  install(DIRECTORY docs DESTINATION share/doc/tensmith)
endif()

# Each project whose code is in libtensmith or beside it, with the Debian package that states its licence.
foreach(pair llvm=llvm-22-dev mlir=libmlir-22-dev lld=liblld-22-dev cli11=libcli11-dev hdf5=libhdf5-dev aec=libaec-dev
             bz2=libbz2-1.0 crypto=libssl3* farmhash=libfarmhash-dev flatbuffers=libflatbuffers-dev icu=libicu-dev
             protobuf=libprotobuf-dev protozero=libprotozero-dev re2=libre2-dev snappy=libsnappy-dev z=zlib1g
             zip=libzip-dev zstd=libzstd-dev)
  string(REGEX MATCH "(.*)=(.*)" pair "${pair}")
  set(name ${CMAKE_MATCH_1})
  file(GLOB texts "/usr/share/doc/${CMAKE_MATCH_2}/copyright")
  foreach(text ${texts})
    file(REAL_PATH "${text}" text)
    install(FILES "${text}" DESTINATION "${licences}" RENAME ${name}.txt)
  endforeach()
endforeach()

set(CPACK_PACKAGE_NAME tensmith)
set(CPACK_PACKAGE_CONTACT "The Tensmith project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_PACKAGE_DESCRIPTION "The tensmith program, libtensmith with its C API, and the C APIs of TFLite and\nTensorFlow over it.")
set(CPACK_PACKAGE_FILE_NAME "tensmith-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${PROJECT_BINARY_DIR}/lib" "${PROJECT_BINARY_DIR}/lib/tensmith")
include(CPack)
