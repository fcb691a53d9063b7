// Reads drawings of digits from standard input, eight lines of eight characters each, and names them all in one run.
#include "digits.h"

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

int main() {
  constexpr size_t kSide = 8, kDigits = 10;
  std::vector<std::string> lines;
  for (std::string line; std::getline(std::cin, line);)
    if (!line.empty()) lines.push_back(line.append(kSide, '.'));

  app::Digits net;
  if (!net.set_batch(lines.size() / kSide)) return std::cerr << "error: out of memory\n", 1;
  for (size_t image = 0; image < net.batch(); ++image)
    for (size_t y = 0; y < kSide; ++y)
      for (size_t x = 0; x < kSide; ++x) net.arg_image(image, y, x, 0) = lines[image * kSide + y][x] == '#' ? 1 : 0;
  if (!net.Run()) return std::cerr << "error: " << net.error_msg() << '\n', 1;

  for (size_t image = 0; image < net.batch(); ++image) {
    const float* probabilities = &net.result_probabilities(image, 0);
    std::cout << std::max_element(probabilities, probabilities + kDigits) - probabilities << '\n';
  }
}
