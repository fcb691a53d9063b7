/* classify MODEL names the most likely class for each sample on standard input, which holds the values as text.
 * The model is loaded as the program runs, and may have any format. docs/c-api.md says how to build this. */
#include <tensmith/tensmith.h>

#include <stdio.h>
#include <stdlib.h>

static void check(tensmith_status status) {
  if (status == TENSMITH_OK) return;
  fprintf(stderr, "error: %s\n", tensmith_last_error());
  exit(1);
}

/* Returns whether there was a whole sample. */
static int read_sample(const tensmith_tensor* sample) {
  float* values = sample->data;
  const size_t count = tensmith_tensor_size(sample) / sizeof(float);
  for (size_t i = 0; i < count; ++i)
    if (scanf("%f", &values[i]) != 1) return 0;
  return count > 0;
}

static size_t best_of(const tensmith_tensor* scores) {
  const float* values = scores->data;
  size_t best = 0;
  for (size_t i = 1; i < tensmith_tensor_size(scores) / sizeof(float); ++i)
    if (values[i] > values[best]) best = i;
  return best;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: classify MODEL < SAMPLES\n");
    return 2;
  }
  tensmith_options* options = tensmith_options_create();
  tensmith_model* model;
  tensmith_function* classify;
  check(tensmith_options_add(options, "threads", "2"));
  check(tensmith_model_load(argv[1], options, &model));
  check(tensmith_function_create(model, NULL, &classify));
  tensmith_options_destroy(options);

  const tensmith_port *input = tensmith_function_input(classify, 0), *output = tensmith_function_output(classify, 0);
  if (input == NULL || output == NULL || output->dtype != TENSMITH_FLOAT32) {
    fprintf(stderr, "error: the model must take a sample and give float32 scores\n");
    return 1;
  }
  tensmith_tensor sample = {TENSMITH_FLOAT32, input->rank}, scores = {0};
  for (int axis = 0; axis < input->rank; ++axis)
    sample.shape[axis] = input->shape[axis] == TENSMITH_FREE ? 1 : input->shape[axis];
  check(tensmith_tensor_allocate(&sample));

  /* The first run compiles, and allocates the scores. The others do neither. */
  while (read_sample(&sample)) {
    check(tensmith_function_run(classify, &sample, 1, &scores, 1));
    printf("class %zu\n", best_of(&scores));
  }

  tensmith_tensor_release(&sample);
  tensmith_tensor_release(&scores);
  tensmith_function_destroy(classify);
  tensmith_model_destroy(model);
  return 0;
}
