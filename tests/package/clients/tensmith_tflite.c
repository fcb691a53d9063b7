// Runs a model on 1, 2 and 3 through TFLite's C API.
#include <tensorflow/lite/c/c_api.h>

#include <stdio.h>

int main(int argc, char** argv) {
  const float x[] = {1, 2, 3};
  float y[3];
  TfLiteModel* model = argc == 2 ? TfLiteModelCreateFromFile(argv[1]) : NULL;
  TfLiteInterpreter* interpreter = model ? TfLiteInterpreterCreate(model, NULL) : NULL;
  if (!interpreter || TfLiteInterpreterAllocateTensors(interpreter) ||
      TfLiteTensorCopyFromBuffer(TfLiteInterpreterGetInputTensor(interpreter, 0), x, sizeof x) ||
      TfLiteInterpreterInvoke(interpreter) ||
      TfLiteTensorCopyToBuffer(TfLiteInterpreterGetOutputTensor(interpreter, 0), y, sizeof y))
    return 1;
  printf("%g %g %g\n", y[0], y[1], y[2]);
  TfLiteInterpreterDelete(interpreter);
  TfLiteModelDelete(model);
  return 0;
}
