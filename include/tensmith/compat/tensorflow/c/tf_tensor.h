/* Dense, row-major arrays. The elements of a TF_STRING tensor are TF_TStrings. */
#ifndef TENSMITH_TENSORFLOW_TF_TENSOR_H
#define TENSMITH_TENSORFLOW_TF_TENSOR_H

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_Tensor TF_Tensor;

/* Takes over `data`, and calls the deallocator once it is done with it. That is at once for numbers that are not
 * aligned to TF_TensorDefaultAlignment, which are copied. NULL if `length` is too short for the shape. */
TF_CAPI_EXPORT TF_Tensor* TF_NewTensor(TF_DataType type, const int64_t* dims, int num_dims, void* data, size_t length,
                                       void (*deallocator)(void* data, size_t length, void* argument), void* argument);
/* The strings that a program puts in either kind of tensor are its own to deallocate. */
TF_CAPI_EXPORT TF_Tensor* TF_AllocateTensor(TF_DataType type, const int64_t* dims, int num_dims, size_t length);
TF_CAPI_EXPORT void TF_DeleteTensor(TF_Tensor* tensor);
/* The tensor itself if the library allocated its memory and nothing shares that; otherwise NULL. */
TF_CAPI_EXPORT TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor);

TF_CAPI_EXPORT TF_DataType TF_TensorType(const TF_Tensor* tensor);
TF_CAPI_EXPORT int TF_NumDims(const TF_Tensor* tensor);
TF_CAPI_EXPORT int64_t TF_Dim(const TF_Tensor* tensor, int axis);
TF_CAPI_EXPORT int64_t TF_TensorElementCount(const TF_Tensor* tensor);
TF_CAPI_EXPORT size_t TF_TensorByteSize(const TF_Tensor* tensor);
TF_CAPI_EXPORT void* TF_TensorData(const TF_Tensor* tensor);
TF_CAPI_EXPORT size_t TF_TensorDefaultAlignment(void);
TF_CAPI_EXPORT bool TF_TensorIsAligned(const TF_Tensor* tensor);

TF_CAPI_EXPORT void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int num_dims);
/* Makes `to` share the memory of `from`, under a type and a shape that have as many bytes. */
TF_CAPI_EXPORT void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType type, TF_Tensor* to, const int64_t* dims,
                                         int num_dims, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
