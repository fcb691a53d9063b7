/* tour MODEL TENSORS [BATCH] goes through TFLite's C API and prints all that it sees, as a line of JSON for each
 * tensor at each step. That API does not tell how many tensors there are. */
#include "tensorflow/lite/c/c_api.h"
#include "tensorflow/lite/c/c_api_experimental.h"
#include "tensorflow/lite/c/common.h"

#include <stdio.h>
#include <string.h>

static void require(TfLiteStatus status, const char* step) {
  if (status == kTfLiteOk) return;
  printf("{\"failed\": \"%s\"}\n", step);
  exit(0);
}

static void print_integers(const char* key, const TfLiteIntArray* array) {
  printf(", \"%s\": [", key);
  for (int i = 0; array != NULL && i < array->size; ++i) printf("%s%d", i ? ", " : "", array->data[i]);
  printf("]");
}

/* It reads the struct itself, as many programs do. */
static void print_tensor(const char* step, const char* name, const TfLiteTensor* tensor, bool with_data) {
  const TfLiteAffineQuantization* affine =
      tensor->quantization.type == kTfLiteAffineQuantization ? tensor->quantization.params : NULL;
  printf("{\"step\": \"%s\", \"name\": \"%s\", \"type\": \"%s\"", step, name, TfLiteTypeGetName(tensor->type));
  print_integers("shape", tensor->dims);
  print_integers("free", tensor->dims_signature && tensor->dims_signature->size ? tensor->dims_signature : NULL);
  printf(", \"scale\": %.9g, \"zero_point\": %d, \"scales\": [", tensor->params.scale, tensor->params.zero_point);
  for (int i = 0; affine != NULL && i < affine->scale->size; ++i)
    printf("%s%.9g", i ? ", " : "", affine->scale->data[i]);
  printf("], \"axis\": %d", affine != NULL ? affine->quantized_dimension : 0);
  print_integers("zero_points", affine != NULL ? affine->zero_point : NULL);
  print_integers("sparse_order", tensor->sparsity != NULL ? tensor->sparsity->traversal_order : NULL);
  printf(", \"variable\": %d, \"data\": \"", tensor->is_variable);
  for (size_t i = 0; with_data && i < tensor->bytes; ++i) printf("%02x", tensor->data.uint8[i]);
  printf("\"}\n");
}

static void fill_strings(TfLiteTensor* tensor, int count) {
  const int table = 4 * (count + 2);
  require(TfLiteTensorRealloc((size_t)(table + count), tensor), "realloc");
  tensor->data.i32[0] = count;
  for (int i = 0; i <= count; ++i) tensor->data.i32[i + 1] = table + i;
  for (int i = 0; i < count; ++i) tensor->data.raw[table + i] = (char)('a' + i % 3);
}

/* Element i is 7 i mod 5, less 2 for floats; wide integers, which may be indices, are 0 or 1. */
static void fill(TfLiteTensor* tensor) {
  const size_t bytes = TfLiteTensorByteSize(tensor);
  int count = 1;
  for (int axis = 0; axis < TfLiteTensorNumDims(tensor); ++axis) count *= TfLiteTensorDim(tensor, axis);
  if (TfLiteTensorType(tensor) == kTfLiteString) {
    fill_strings(tensor, count);
    return;
  }
  TfLitePtrUnion values = {.data = calloc(bytes + 1, 1)};
  for (int i = 0; i < count; ++i) {
    const int value = 7 * i % 5;
    if (tensor->type == kTfLiteFloat32) values.f[i] = (float)(value - 2);
    if (tensor->type == kTfLiteInt8 || tensor->type == kTfLiteUInt8) values.int8[i] = (int8_t)(30 * value);
    if (tensor->type == kTfLiteInt32) values.i32[i] = value % 2;
    if (tensor->type == kTfLiteInt64) values.i64[i] = value % 2;
  }
  require(TfLiteTensorCopyFromBuffer(tensor, values.data, bytes), "copy");
  free(values.data);
}

static void print_outputs(const char* step, const TfLiteInterpreter* interpreter, bool with_data) {
  for (int i = 0; i < TfLiteInterpreterGetOutputTensorCount(interpreter); ++i) {
    const TfLiteTensor* output = TfLiteInterpreterGetOutputTensor(interpreter, i);
    print_tensor(step, TfLiteTensorName(output), output, with_data);
  }
}

static void run(const char* step, TfLiteInterpreter* interpreter) {
  for (int i = 0; i < TfLiteInterpreterGetInputTensorCount(interpreter); ++i)
    fill(TfLiteInterpreterGetInputTensor(interpreter, i));
  require(TfLiteInterpreterInvoke(interpreter), "invoke");
  print_outputs(step, interpreter, true);
}

static void resize(TfLiteInterpreter* interpreter, int batch) {
  TfLiteIntArray* dims = TfLiteIntArrayCopy(TfLiteInterpreterGetInputTensor(interpreter, 0)->dims);
  dims->data[0] = batch;
  require(TfLiteInterpreterResizeInputTensor(interpreter, 0, dims->data, dims->size), "resize");
  TfLiteIntArrayFree(dims);
  require(TfLiteInterpreterAllocateTensors(interpreter), "allocate");
  print_outputs("reallocated", interpreter, false);
}

static void run_signature(const TfLiteInterpreter* interpreter, const char* key) {
  TfLiteSignatureRunner* runner = TfLiteInterpreterGetSignatureRunner(interpreter, key);
  require(TfLiteSignatureRunnerAllocateTensors(runner), "allocate");
  for (int i = 0; i < (int)TfLiteSignatureRunnerGetInputCount(runner); ++i)
    fill(TfLiteSignatureRunnerGetInputTensor(runner, TfLiteSignatureRunnerGetInputName(runner, i)));
  require(TfLiteSignatureRunnerInvoke(runner), "invoke");
  for (int i = 0; i < (int)TfLiteSignatureRunnerGetOutputCount(runner); ++i) {
    const char* name = TfLiteSignatureRunnerGetOutputName(runner, i);
    print_tensor(key, name, TfLiteSignatureRunnerGetOutputTensor(runner, name), true);
  }
  TfLiteSignatureRunnerDelete(runner);
}

int main(int argc, char** argv) {
  TfLiteModel* model = TfLiteModelCreateFromFile(argv[1]);
  TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, NULL);
  require(interpreter != NULL ? kTfLiteOk : kTfLiteError, "create");
  TfLiteModelDelete(model);
  for (int index = 0; index < atoi(argv[2]); ++index) {
    const TfLiteTensor* tensor = TfLiteInterpreterGetTensor(interpreter, index);
    print_tensor("created", tensor->name, tensor, tensor->allocation_type == kTfLiteMmapRo && !tensor->sparsity);
  }
  require(TfLiteInterpreterAllocateTensors(interpreter), "allocate");
  run("first", interpreter);
  run("second", interpreter);
  require(TfLiteInterpreterResetVariableTensors(interpreter), "reset");
  run("reset", interpreter);
  for (int i = 0; i < TfLiteInterpreterGetSignatureCount(interpreter); ++i)
    run_signature(interpreter, TfLiteInterpreterGetSignatureKey(interpreter, i));
  if (argc > 3) {
    resize(interpreter, atoi(argv[3]));
    run("resized", interpreter);
  }
  TfLiteInterpreterDelete(interpreter);
  return 0;
}
