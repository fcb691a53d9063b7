// tensmith grad
#include "cli/commands/Converting.h"
#include "passes/gradient/Gradient.h"

namespace tensmith::cli {
namespace {

struct GradArguments : Arguments {
  std::string path;
  std::string weightsPath;
  passes::GradientRequest request;
  driver::ConvertOptions conversion;
};

void printPorts(llvm::StringRef role, llvm::ArrayRef<driver::Port> ports, Table& table) {
  for (const driver::Port& port : ports) table.add({role.str(), port.describe(), port.name()});
}

void grad(const GradArguments& arguments) {
  checkUsage([&] { driver::checkOutput(arguments.path, arguments.conversion); });
  const driver::Selection forward = selectionOf(arguments);
  driver::Selection imported = forward;
  for (const std::string& name : arguments.request.of)
    if (!llvm::is_contained(imported.outputs, name)) imported.outputs.push_back(name);
  passes::GradientRequest request = arguments.request;
  request.feedsWeights |= !arguments.weightsPath.empty();

  driver::Source source(arguments.model, arguments.options.loading);
  const auto [module, weights] = passes::differentiate(source.module(imported)->get(), forward, request);
  if (request.feedsWeights && weights.empty()) fail("there are no weights to feed: --wrt names none");
  driver::Model model(*module, arguments.options);
  driver::ConvertOptions options = arguments.conversion;
  options.request.feeds = forward.feeds;
  // Rounding can tip a maximum or a ReLU, so two right results may differ widely in one element.
  options.verify = false;
  printWarnings(driver::convert(model, arguments.path, options));
  if (!arguments.weightsPath.empty()) writeNpz(arguments.weightsPath, weights);

  const driver::Signature signature = driver::Signature::of(passes::entryOf(*module));
  printLine("wrote {}", printable(arguments.path));
  Table table("lll");
  printPorts("input", signature.inputs, table);
  printPorts("output", signature.outputs, table);
  table.print(2);
}

} // namespace

Action declareGrad(Flags& flags) {
  auto& arguments = flags.keep<GradArguments>();
  passes::GradientRequest& request = arguments.request;
  arguments.declareModel(flags);
  flags
      .each(
          "--of", "Y", [&request](Text name) { request.of.push_back(name); },
          "An output or a tensor to differentiate; it adds the input Y_grad")
      .required();
  flags
      .each(
          "--wrt", "X", [&request](Text name) { request.wrt.push_back(name); },
          "An input, a tensor or a weight, or all weights that match a pattern with *; it adds the output X_grad")
      .required();
  declareDestination(flags, arguments.path, arguments.conversion, "hub");
  arguments.declareShapes(flags, "free dimensions stay free");
  flags.flag("--feed-weights", request.feedsWeights, "Make inputs of the weights that --wrt names, for training");
  flags.text("--save-weights", "FILE.npz", arguments.weightsPath, "The same, and write their present values");
  arguments.declareLowering(flags);
  flags.examples(
      {"tensmith grad model.tflite --of probabilities --wrt image -o saliency.tflite",
       "tensmith grad frozen.pb --of logits --wrt '*' --output logits --save-weights start.npz -o step.mlir"});
  return [&arguments] { grad(arguments); };
}

} // namespace tensmith::cli
