/* Bytes, most often an encoded protocol buffer. A buffer that a function fills must come in empty. */
#ifndef TENSMITH_TENSORFLOW_TF_BUFFER_H
#define TENSMITH_TENSORFLOW_TF_BUFFER_H

#include "tensorflow/c/c_api_macros.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_Buffer {
  const void* data;
  size_t length;
  /* TF_DeleteBuffer calls it, unless it is NULL. */
  void (*data_deallocator)(void* data, size_t length);
} TF_Buffer;

TF_CAPI_EXPORT TF_Buffer* TF_NewBuffer(void);
/* Copies the bytes. */
TF_CAPI_EXPORT TF_Buffer* TF_NewBufferFromString(const void* data, size_t length);
TF_CAPI_EXPORT void TF_DeleteBuffer(TF_Buffer* buffer);
TF_CAPI_EXPORT TF_Buffer TF_GetBuffer(TF_Buffer* buffer);

#ifdef __cplusplus
}
#endif

#endif
