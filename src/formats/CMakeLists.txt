add_subdirectory(tflite)
