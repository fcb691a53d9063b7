// tensmith convert
#include "cli/commands/Converting.h"
#include "dialects/tfl/Versions.h"

namespace tensmith::cli {

namespace {

void declareTflite(Flags& flags, exporter::TfliteOptions& options) {
  const auto setRuntime = [&options](Text name) {
    checkUsage([&] { return tfl::Runtime(name); });
    options.runtime = name;
  };
  flags.each("--runtime", "litert|micro|VERSION", setRuntime,
             "Use only the ops that this TFLite runtime has (default: litert)");
  flags.flag("--allow-flex", options.allowFlex, "Leave ops that no builtin expresses to TensorFlow's kernels");
  flags.flag("--allow-custom-ops", options.allowCustomOps, "Write such ops as custom ones, whose kernels you provide");
  flags.flag("--narrow-f64", options.narrowF64, "Turn float64 tensors into float32 ones, inputs and outputs too");
  flags.flag("--external-buffers", options.externalBuffers,
             "Store weights after the flatbuffer, as in a model over 2 GB");
}

} // namespace

void declareDestination(Flags& flags, std::string& path, driver::ConvertOptions& options, Text otherwise) {
  flags.text("-o", "OUT", path, "The file to write, whose extension tells the format").required();
  const std::vector<std::string> dialects = driver::outputDialects();
  flags.choice(
      "--to", dialects, [&options, dialects](size_t index) { options.dialect = dialects[index]; },
      "The dialect of a .mlir file (default: " + otherwise + ")");
}

void printWarnings(const driver::Conversion& done) {
  for (const std::string& warning : done.warnings) printWarning(warning);
}

void convertAndReport(const ConvertArguments& arguments) {
  checkUsage([&] { driver::checkOutput(arguments.path, arguments.conversion); });
  driver::ConvertOptions options = arguments.conversion;
  options.request = selectionOf(arguments);
  llvm::append_range(options.request.feeds, arguments.conversion.request.feeds);
  options.samples = readNamedInputs(arguments);
  checkQuantization(arguments.quantization);
  driver::QuantizeOptions quantization = arguments.quantization;
  quantization.measure = options.verify;
  // That version of the op brought a scale for each row.
  quantization.recipe.perChannelDense &= tfl::Runtime(options.tflite.runtime).has("FULLY_CONNECTED", 12);
  quantization.threads = arguments.options.threads;
  driver::QuantizeReport quantized;
  if (quantization.recipe.scheme != passes::Scheme::None)
    options.transform = [&](mlir::ModuleOp module) {
      quantized = driver::quantize(module, quantization);
      if (arguments.conversion.transform) arguments.conversion.transform(module);
    };
  driver::Options settings = arguments.options;
  settings.cache = false;
  driver::Model model(arguments.model, settings);
  const driver::Conversion done = driver::convert(model, arguments.path, options);
  printWarnings(done);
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
  arguments.declareModel(flags, &options.otherSignatures);
  declareDestination(flags, arguments.path, options, "the model's own");
  arguments.declareShapes(flags, "free dimensions stay free");
  arguments.declareInputs(flags);
  flags.flag(
      "--no-verify", [&options] { options.verify = false; }, "Do not run the model and the result to compare them");
  flags.flag("--optimize", options.rebuild,
             "Optimise a model that already has the dialect, instead of copying its ops");
  declareTflite(flags, options.tflite);
  flags.flag("--tensor-names", options.keepsTensorNames,
             "Name inputs and outputs after a SavedModel's tensors, not its keys, as TensorFlow's converter does");
  declareQuantization(flags, arguments.quantization);
  arguments.declareExecution(flags);
  flags.examples({"tensmith convert saved_model -o net.tflite",
                  "tensmith convert model.keras -o small.tflite --quantize int8 --calibration samples.npz",
                  "tensmith convert model.tflite -o model.mlir"});
  return [&arguments] {
    if (std::vector<std::string>& keys = arguments.conversion.otherSignatures; !keys.empty()) {
      arguments.signature = keys.front();
      keys.erase(keys.begin());
    }
    convertAndReport(arguments);
  };
}

} // namespace tensmith::cli
