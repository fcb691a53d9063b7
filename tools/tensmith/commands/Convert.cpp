// tensmith convert
#include "commands/Converting.h"

namespace tensmith::cli {

void convertAndReport(const ConvertArguments& arguments) {
  try {
    driver::checkOutput(arguments.path, arguments.conversion.dialect);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  driver::ConvertOptions options = arguments.conversion;
  options.request = selectionOf(arguments);
  options.samples = readNamedInputs(arguments);
  checkQuantization(arguments.quantization);
  driver::QuantizeOptions quantization = arguments.quantization;
  quantization.measure = options.verify;
  quantization.threads = arguments.options.threads;
  driver::QuantizeReport quantized;
  if (quantization.recipe.scheme != passes::Scheme::None)
    options.transform = [&](mlir::ModuleOp module) { quantized = driver::quantize(module, quantization); };
  driver::Options settings = arguments.options;
  settings.cache = false;
  driver::Model model(arguments.model, settings);
  const driver::Conversion done = driver::convert(model, arguments.path, options);
  for (const std::string& warning : done.warnings) llvm::errs() << "warning: " << printable(warning) << '\n';
  printQuantization(quantized);
  const std::string checked = done.verified == 0 ? ""
                                                 : format("; checked, with errors up to {} of an output's range",
                                                          decimal(done.largestError, 2));
  printLine("wrote {}: {}, from {}{}", printable(arguments.path), quantity(static_cast<double>(done.resultBytes), "B"),
            quantity(static_cast<double>(done.sourceBytes), "B"), checked);
}

Action declareConvert(Flags& flags) {
  auto& arguments = flags.keep<ConvertArguments>();
  driver::ConvertOptions& options = arguments.conversion;
  arguments.declareModel(flags);
  flags.text("-o", "OUT", arguments.path, "The file to write, whose extension tells the format").required();
  const std::vector<std::string> dialects = driver::outputDialects();
  flags.choice(
      "--to", dialects, [&options, dialects](size_t index) { options.dialect = dialects[index]; },
      "The dialect of a .mlir file (default: the model's own)");
  arguments.declareShapes(flags, "free dimensions stay free");
  arguments.declareInputs(flags);
  flags.flag(
      "--no-verify", [&options] { options.verify = false; }, "Do not run the model and the result to compare them");
  declareQuantization(flags, arguments.quantization);
  arguments.declareExecution(flags);
  flags.examples({"tensmith convert saved_model -o model.tflite", "tensmith convert model.tflite -o model.mlir"});
  return [&arguments] { convertAndReport(arguments); };
}

} // namespace tensmith::cli
