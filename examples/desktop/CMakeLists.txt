cmake_minimum_required(VERSION 3.20)
project(Classify CXX)

set(MODEL "" CACHE FILEPATH "digits.tflite, which ./dev demo leaves in build/digits")

find_package(Tensmith REQUIRED)
tensmith_add_model(digits MODEL "${MODEL}" CLASS app::Digits)

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE digits)
