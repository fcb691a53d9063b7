// Trains the network to tell three spirals apart. Generated code gives the loss and its gradients; Adam is below.
#include "step.h"

#include <cmath>
#include <cstdio>
#include <numbers>
#include <random>
#include <span>
#include <string>
#include <vector>

namespace {

constexpr int kBatch = Step::arg_classes_count();
constexpr int kTurns = 600;

/// One tensor of weights, which stays in the buffer of its input.
class Parameter {
public:
  Parameter(Step& step, const std::string& name, float spread, std::mt19937& random) {
    const int input = step.LookupArgIndex(name.c_str());
    values_ = {static_cast<float*>(step.arg_data(input)), step.arg_size(input) / sizeof(float)};
    gradient_ = static_cast<const float*>(step.result_data(step.LookupResultIndex((name + "_grad").c_str())));
    mean_.resize(values_.size());
    square_.resize(values_.size());
    for (float& value : values_) value = std::uniform_real_distribution<float>(-spread, spread)(random);
  }

  /// `turn` counts from 1.
  void update(int turn) {
    const double rate = 0.02 * std::sqrt(1 - std::pow(0.999, turn)) / (1 - std::pow(0.9, turn));
    for (size_t i = 0; i < values_.size(); ++i) {
      mean_[i] += 0.1F * (gradient_[i] - mean_[i]);
      square_[i] += 0.001F * (gradient_[i] * gradient_[i] - square_[i]);
      values_[i] -= static_cast<float>(rate * mean_[i] / (std::sqrt(square_[i]) + 1e-8));
    }
  }

private:
  std::span<float> values_;
  const float* gradient_;
  std::vector<float> mean_, square_;
};

void drawBatch(Step& step, std::mt19937& random) {
  for (int i = 0; i < kBatch; ++i) {
    const int arm = i % 3;
    const double radius = std::uniform_real_distribution(0.1, 1.0)(random);
    const double angle = 2 * std::numbers::pi * (arm / 3.0 + radius) + std::normal_distribution(0.0, 0.2)(random);
    step.arg_points(i, 0) = static_cast<float>(radius * std::cos(angle));
    step.arg_points(i, 1) = static_cast<float>(radius * std::sin(angle));
    step.arg_classes(i) = arm;
  }
}

} // namespace

int main() {
  Step step;
  std::mt19937 random;
  std::vector<Parameter> parameters{{step, "w1", 2, random},
                                    {step, "b1", 1, random},
                                    {step, "w2", 0.3F, random},
                                    {step, "b2", 0.1F, random},
                                    {step, "w3", 0.3F, random}};
  *step.arg_loss_grad_data() = 1;
  for (int turn = 0; turn <= kTurns; ++turn) {
    // Every batch is new, so each report is on points that the network has not seen.
    drawBatch(step, random);
    if (!step.Run()) {
      std::fprintf(stderr, "%s\n", step.error_msg().c_str());
      return 1;
    }
    int right = 0;
    for (int i = 0; i < kBatch; ++i) right += step.result_guesses(i) == step.arg_classes(i) ? 1 : 0;
    if (turn % 100 == 0)
      std::printf("turn %3d: loss %.3f, %d of %d right\n", turn, *step.result_loss_data(), right, kBatch);
    for (Parameter& parameter : parameters) parameter.update(turn + 1);
  }
}
