// tensmith run
#include "cli/commands/Commands.h"
#include "support/Stage.h"

namespace tensmith::cli {
namespace {

struct RunArguments : Arguments {
  int64_t repeat = 1;
};

/// Up to this many elements are all shown.
constexpr int64_t kShownElements = 12;
constexpr int64_t kLargestShown = 5;
constexpr size_t kShownStringBytes = 60;

std::string describeElement(const Tensor& tensor, int64_t index) {
  const auto complex = [](std::complex<double> value) {
    return format("{}{}{}j", decimal(value.real()), std::signbit(value.imag()) ? "" : "+", decimal(value.imag()));
  };
  switch (tensor.type()) {
  case DType::Bool: return tensor.values<bool>()[index] ? "true" : "false";
  case DType::U64: return std::to_string(tensor.values<uint64_t>()[index]);
  case DType::C64: return complex(tensor.values<std::complex<float>>()[index]);
  case DType::C128: return complex(tensor.values<std::complex<double>>()[index]);
  case DType::String: {
    const llvm::StringRef text = tensor.values<std::string>()[index];
    return format("\"{}\"{}", text.take_front(kShownStringBytes), text.size() > kShownStringBytes ? "..." : "");
  }
  default: return isFloat(tensor.type()) ? decimal(tensor.realAt(index)) : std::to_string(tensor.integerAt(index));
  }
}

std::string describeValues(const Tensor& tensor) {
  const bool all = tensor.count() <= kShownElements;
  std::vector<std::string> shown(all ? tensor.count() : kShownElements / 2);
  for (int64_t index = 0; index < std::ssize(shown); ++index) shown[index] = describeElement(tensor, index);
  return format("[{}{}]", llvm::join(shown, ", "), all ? "" : ", ...");
}

void addStatistics(const Tensor& tensor, Table& table) {
  // In descending order, and of equal values the first.
  std::vector<int64_t> largest;
  int64_t smallest = -1, numbers = 0;
  double sum = 0;
  for (int64_t index = 0; index < tensor.count(); ++index) {
    const double value = tensor.realAt(index);
    if (std::isnan(value)) continue;
    ++numbers;
    sum += value;
    if (smallest < 0 || value < tensor.realAt(smallest)) smallest = index;
    if (std::ssize(largest) == kLargestShown && value <= tensor.realAt(largest.back())) continue;
    largest.insert(llvm::find_if(largest, [&](int64_t other) { return value > tensor.realAt(other); }), index);
    if (std::ssize(largest) > kLargestShown) largest.pop_back();
  }
  if (numbers < tensor.count()) table.add({"NaN", format("{} of {}", tensor.count() - numbers, tensor.count())});
  if (numbers == 0) return;
  table.add({"range", format("{} to {}, mean {}", describeElement(tensor, smallest),
                             describeElement(tensor, largest[0]), decimal(sum / static_cast<double>(numbers)))});
  const auto located = [&](int64_t index) { return format("{} at {}", describeElement(tensor, index), index); };
  table.add({"largest", llvm::join(llvm::map_range(largest, located), ", ")});
}

void printSummary(const driver::Port& port, const Tensor& tensor) {
  printLine("{}: {}", printable(port.name()), tensor.describe());
  Table table("ll");
  table.add({"values", describeValues(tensor)});
  if (tensor.count() > 1 && (isFloat(tensor.type()) || isInteger(tensor.type()))) addStatistics(tensor, table);
  if (port.quantization) table.add({"real", describe(*port.quantization)});
  table.print(2);
}

void run(const RunArguments& arguments) {
  driver::Model model(arguments.model, arguments.options);
  driver::Function function(model, selectionOf(arguments));
  driver::Call call(function, readInputs(arguments, function.signature()));
  {
    const Stage stage("running");
    call.run(arguments.repeat);
  }
  if (writeOutputs(arguments, function.signature(), call.outputs())) return;
  for (const auto [port, tensor] : llvm::zip(function.signature().outputs, call.outputs())) printSummary(port, tensor);
}

} // namespace

Action declareRun(Flags& flags) {
  auto& arguments = flags.keep<RunArguments>();
  arguments.declareModel(flags);
  arguments.declareInputs(flags);
  arguments.declareOutputFiles(flags);
  flags.number("--repeat", "N", arguments.repeat, 1, 1'000'000'000, "Run N times, keeping state, for the last outputs");
  arguments.declareExecution(flags);
  flags.examples({"tensmith run model.tflite --input image=x.npy",
                  "tensmith run frozen.pb --input image=x.npy --output logits --output-dir out"});
  return [&arguments] { run(arguments); };
}

} // namespace tensmith::cli
