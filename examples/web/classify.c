// The buffers of the model, and the three functions that the page calls.
#include "digits.h"

#define EXPORT(name) __attribute__((export_name(name)))

static _Alignas(DIGITS_ALIGNMENT) char arena[DIGITS_ARENA_SIZE];
static float image[DIGITS_ARG0_COUNT], probabilities[DIGITS_RESULT0_COUNT];

EXPORT("image") float* image_address(void) { return image; }
EXPORT("probabilities") float* probabilities_address(void) { return probabilities; }

EXPORT("run") int run(void) {
  const tensmith_context context = {.arena = arena};
  return Digits_run(&context, 1, image, probabilities);
}
