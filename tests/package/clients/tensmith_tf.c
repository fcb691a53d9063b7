// Runs a GraphDef on 1, 2 and 3 through TensorFlow's C API.
#include <tensorflow/c/c_api.h>

#include <stdio.h>

int main(int argc, char** argv) {
  static char bytes[4096];
  FILE* file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file) return 1;
  const TF_Buffer definition = {bytes, fread(bytes, 1, sizeof bytes, file), NULL};
  fclose(file);

  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  TF_GraphImportGraphDef(graph, &definition, TF_NewImportGraphDefOptions(), status);
  if (TF_GetCode(status) != TF_OK) return 1;
  TF_Session* session = TF_NewSession(graph, TF_NewSessionOptions(), status);

  const int64_t size = 3;
  TF_Tensor* input = TF_AllocateTensor(TF_FLOAT, &size, 1, 3 * sizeof(float));
  TF_Tensor* output = NULL;
  for (int index = 0; index < size; ++index) ((float*)TF_TensorData(input))[index] = (float)index + 1;
  const TF_Output feed = {TF_GraphOperationByName(graph, "x"), 0};
  const TF_Output fetch = {TF_GraphOperationByName(graph, "y"), 0};
  TF_SessionRun(session, NULL, &feed, &input, 1, &fetch, &output, 1, NULL, 0, NULL, status);
  if (TF_GetCode(status) != TF_OK) return 1;
  const float* y = TF_TensorData(output);
  printf("%g %g %g\n", y[0], y[1], y[2]);
  return 0;
}
