#include "cli/commands/Quantizing.h"

#include "cli/Embedding.h"
#include "cli/commands/Commands.h"

namespace tensmith::cli {
namespace {

using passes::Scheme;

passes::Interval parseInterval(Text text) {
  const auto [low, high] = llvm::StringRef(text).split(':');
  passes::Interval interval;
  if (!parseNumber(low.str(), interval.low) || !parseNumber(high.str(), interval.high))
    throw UsageError("expected MIN:MAX, such as -1:1, but found '" + text + "'");
  return interval;
}

void declareType(Flags& flags, Text name, DType& type, Text help) {
  const auto take = [&type](size_t index) { type = std::array{DType::F32, DType::I8, DType::U8, DType::I16}[index]; };
  flags.choice(name, {"float32", "int8", "uint8", "int16"}, take, help);
}

void printFloatLayers(llvm::ArrayRef<passes::FloatLayer> layers) {
  constexpr size_t kMostShown = 12;
  if (layers.empty()) return;
  printLine("{} left in float:", counted(std::ssize(layers), "layer"));
  Table table("lll");
  for (const auto& [name, kind, reason] : layers.take_front(kMostShown)) table.add({kind, reason, name});
  table.print(2);
  if (layers.size() > kMostShown) printLine("  and {} more", layers.size() - kMostShown);
}

} // namespace

void declareQuantization(Flags& flags, driver::QuantizeOptions& options) {
  passes::Recipe& recipe = options.recipe;
  flags.choice(
      "--quantize", {"f16", "dynamic", "int8", "int16x8"},
      [&](size_t index) {
        recipe.scheme = std::array{Scheme::F16, Scheme::Dynamic, Scheme::Int8, Scheme::Int16x8}[index];
      },
      "Narrow the weights (f16, dynamic), or the activations too (int8, int16x8)");
  flags.text("--calibration", "PATH", options.calibration,
             "Typical inputs, which give the ranges of activations: a .npz, or a folder of .npy files");
  declareType(flags, "--input-type", recipe.inputType,
              "What a quantised model's float inputs become (default: float32)");
  declareType(flags, "--output-type", recipe.outputType, "The same for its outputs");
  flags.each(
      "--keep-float", "PATTERN", [&](Text pattern) { recipe.keepFloat.push_back(pattern); },
      "Do not quantise the layers of this name, scope or kind; * matches any text");
  flags.each(
      "--range", "NAME=MIN:MAX",
      [&](Text given) {
        const auto [name, range] = splitAssignment(given);
        if (name.empty()) throw UsageError("expected NAME=MIN:MAX, but found '" + given + "'");
        recipe.ranges.push_back({name, parseInterval(range)});
      },
      "Fix the range of an input, an output or a layer's result");
  flags.each(
      "--default-range", "MIN:MAX", [&](Text range) { recipe.defaultRange = parseInterval(range); },
      "The range of each tensor that gets none in another way");
  flags.flag("--per-tensor", [&] { recipe.perChannel = false; }, "One scale for a layer's weights, not one a channel");
  flags.flag(
      "--min-max", [&] { recipe.refine = false; },
      "Take each scale from the extreme values alone, and leave biases as they are");
  if (Embedding::current != nullptr) options.samples = Embedding::current->calibration;
}

void checkQuantization(const driver::QuantizeOptions& options) {
  const passes::Recipe& recipe = options.recipe;
  if (recipe.scheme == Scheme::None && (!options.calibration.empty() || !options.samples.empty() ||
                                        !recipe.keepFloat.empty() || !recipe.perChannel || !recipe.refine))
    throw UsageError("--calibration, --keep-float, --per-tensor and --min-max need --quantize");
  checkUsage([&] { passes::checkRecipe(recipe); });
}

void printQuantization(const driver::QuantizeReport& report) {
  if (report.weightBytesBefore == 0 && report.errors.empty()) return;
  printLine("weights: {} before quantisation, {} after", quantity(static_cast<double>(report.weightBytesBefore), "B"),
            quantity(static_cast<double>(report.weightBytesAfter), "B"));
  printFloatLayers(report.floatLayers);
  if (report.errors.empty()) return;
  printLine("error against the float model on {}:",
            report.samples > 0 ? counted(report.samples, "sample") : "one made-up input");
  Table table("rrrrl");
  table.add({"max error", "max value", "rms error", "of rms value", "output"});
  for (const auto& [name, difference] : report.errors)
    table.add({decimal(difference.error, 3), decimal(difference.magnitude, 3), decimal(difference.rmsError(), 3),
               decimal(100 * difference.relativeError(), 3) + "%", name});
  table.print(2);
}

} // namespace tensmith::cli
