// Runs a model on 1, 2 and 3 through Tensmith's own C API.
#include <tensmith/tensmith.h>

#include <stdio.h>

int main(int argc, char** argv) {
  float x[] = {1, 2, 3};
  float y[3];
  const tensmith_tensor input = {TENSMITH_FLOAT32, 1, {3}, x, 0};
  tensmith_tensor output = {TENSMITH_FLOAT32, 1, {3}, y, 0};
  tensmith_model* model = NULL;
  tensmith_function* function = NULL;
  if (argc != 2 || tensmith_model_load(argv[1], NULL, &model) || tensmith_function_create(model, NULL, &function) ||
      tensmith_function_run(function, &input, 1, &output, 1))
    return 1;
  printf("%g %g %g\n", y[0], y[1], y[2]);
  tensmith_function_destroy(function);
  tensmith_model_destroy(model);
  return 0;
}
