# A user's project, with a program for each library.
cmake_minimum_required(VERSION 3.20)
project(Clients C)
find_package(Tensmith 0.1 REQUIRED)

foreach(name tensmith tensmith_tflite tensmith_tf)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE Tensmith::lib${name})
endforeach()
