// Names one drawn digit with the int8 model, in static memory.
#include "board.h"
#include "digits.h"

static const char drawing[] = "..#####."
                              ".....##."
                              ".....#.."
                              "..#####."
                              "....#..."
                              "...##..."
                              "...#...."
                              "...#....";

static _Alignas(DIGITS_ALIGNMENT) char arena[DIGITS_ARENA_SIZE];

int main(void) {
  // A quantised value stands for (value - zero point) * scale, so this is the one for a pixel of 1.
  const int ink = (int)(1 / DIGITS_ARG0_SCALE + 0.5F) + DIGITS_ARG0_ZERO_POINT;
  int8_t image[DIGITS_ARG0_COUNT], scores[DIGITS_RESULT0_COUNT];
  for (int pixel = 0; pixel < DIGITS_ARG0_COUNT; ++pixel)
    image[pixel] = (int8_t)(drawing[pixel] == '#' ? ink : DIGITS_ARG0_ZERO_POINT);

  const tensmith_context context = {.arena = arena};
  const int status = Digits_run(&context, 1, image, scores);
  if (status != 0) {
    board_print(Digits_message(status));
    return 1;
  }
  int best = 0;
  for (int digit = 1; digit < DIGITS_RESULT0_COUNT; ++digit)
    if (scores[digit] > scores[best]) best = digit;
  board_print((char[]){(char)('0' + best), '\n', 0});
  return 0;
}
