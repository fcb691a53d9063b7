/* TFLite has this header under two paths. */
#include "tensorflow/lite/c/c_api_experimental.h"
