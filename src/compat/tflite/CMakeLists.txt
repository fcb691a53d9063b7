tensmith_compat_library(tflite EXPORTS "TfLite*")
