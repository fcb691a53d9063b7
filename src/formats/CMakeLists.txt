add_subdirectory(tensorflow)
add_subdirectory(tflite)
