/* TFLite has this header under two paths. */
#include "tensorflow/lite/c/common.h"
