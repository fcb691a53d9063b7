add_subdirectory(keras)
add_subdirectory(tensorflow)
add_subdirectory(tflite)
add_subdirectory(savedmodel)
