tensmith_flatc(tflite-schema Model.fbs Model_generated.h)
tensmith_library(tflite PCH hub AFTER tflite-schema LINKS tensmith-tfl tensmith-tf)
