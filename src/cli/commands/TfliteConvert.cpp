// tensmith tflite_convert: the flags of TensorFlow's tool of that name, in both of its versions, as a conversion.
#include "cli/commands/Converting.h"
#include "export/Prepare.h"

namespace tensmith::cli {
namespace {

using llvm::StringRef;
using passes::Scheme;

struct LegacyArguments {
  std::string graphDef, savedModel, keras, output, outputFormat;
  std::string inputArrays, inputShapes, outputArrays, tags, signature;
  std::string inferenceType, inputType, means, deviations, defaultLow, defaultHigh, targetOps;
  bool quantizesWeights = false, halvesWeights = false, allowsCustomOps = false;
  /// The flags that were given, but that only concern the inner workings or the logs of TensorFlow's converter.
  std::vector<std::string> idle;
};

std::vector<std::string> itemsOf(StringRef list, char separator = ',') {
  std::vector<std::string> items;
  if (!list.empty())
    for (const StringRef item : llvm::split(list, separator)) items.push_back(item.trim().str());
  return items;
}

double numberIn(Text text, const char* flag) {
  double number = 0;
  if (!parseNumber(text, number) || !std::isfinite(number))
    throw UsageError(format("{}: expected a number, but found '{}'", flag, text));
  return number;
}

DType typeNamed(Text name, const char* flag) {
  const std::string upper = StringRef(name).upper();
  StringRef plain = upper;
  plain.consume_front("QUANTIZED_");
  if (plain.empty() || plain == "FLOAT") return DType::F32;
  if (plain == "INT8" || plain == "UINT8") return plain == "INT8" ? DType::I8 : DType::U8;
  throw UsageError(format("{}: expected FLOAT, INT8 or UINT8, but found '{}'", flag, name));
}

void checkOnePerInput(size_t count, size_t inputs, const char* flag) {
  if (count != inputs) throw UsageError(format("{} has {} items, but --input_arrays has {}", flag, count, inputs));
}

std::vector<driver::Feed> feedsOf(const LegacyArguments& given) {
  std::vector<driver::Feed> feeds;
  for (Text name : itemsOf(given.inputArrays)) feeds.push_back({name});
  const std::vector<std::string> shapes = itemsOf(given.inputShapes, ':');
  if (!shapes.empty()) checkOnePerInput(shapes.size(), feeds.size(), "--input_shapes");
  for (auto [feed, sizes] : llvm::zip(feeds, shapes))
    for (Text text : itemsOf(sizes)) {
      int64_t size = -1;
      if (text != "None" && (!parseNumber(text, size) || size < -1))
        throw UsageError(format("--input_shapes: expected a size, but found '{}'", text));
      (feed.shape ? *feed.shape : feed.shape.emplace()).push_back(size == -1 ? kFree : size);
    }
  return feeds;
}

/// The real value of an input is (stored - mean) / deviation.
std::vector<passes::NamedInterval> inputRanges(const LegacyArguments& given, DType type) {
  const std::vector<std::string> names = itemsOf(given.inputArrays), means = itemsOf(given.means),
                                 deviations = itemsOf(given.deviations);
  if (means.empty() != deviations.empty())
    throw UsageError("--mean_values and --std_dev_values must be given together");
  if (means.empty() && type != DType::F32)
    throw UsageError("a quantised input needs --mean_values and --std_dev_values");
  if (means.empty()) return {};
  checkOnePerInput(means.size(), names.size(), "--mean_values");
  checkOnePerInput(deviations.size(), names.size(), "--std_dev_values");
  const DType stored = type == DType::I8 ? DType::I8 : DType::U8;
  std::vector<passes::NamedInterval> ranges;
  for (const auto [name, meanText, deviationText] : llvm::zip(names, means, deviations)) {
    const double mean = numberIn(meanText, "--mean_values"), deviation = numberIn(deviationText, "--std_dev_values");
    if (deviation <= 0) throw UsageError("--std_dev_values must be positive");
    ranges.push_back({name,
                      {(static_cast<double>(minimumOf(stored)) - mean) / deviation,
                       (static_cast<double>(maximumOf(stored)) - mean) / deviation}});
  }
  return ranges;
}

void chooseQuantization(const LegacyArguments& given, ConvertArguments& arguments) {
  passes::Recipe& recipe = arguments.quantization.recipe;
  const DType inner = typeNamed(given.inferenceType, "--inference_type");
  const DType input = given.inputType.empty() ? inner : typeNamed(given.inputType, "--inference_input_type");
  const std::vector<passes::NamedInterval> ranges = inputRanges(given, input);
  if (given.defaultLow.empty() != given.defaultHigh.empty())
    throw UsageError("--default_ranges_min and --default_ranges_max must be given together");
  if (given.halvesWeights && !given.quantizesWeights)
    throw UsageError("--quantize_to_float16 needs --post_training_quantize");
  if (inner != DType::F32) {
    recipe = {.scheme = Scheme::Int8, .inputType = input, .outputType = inner, .ranges = ranges};
    if (!given.defaultLow.empty())
      recipe.defaultRange = {numberIn(given.defaultLow, "--default_ranges_min"),
                             numberIn(given.defaultHigh, "--default_ranges_max")};
    return;
  }
  if (given.quantizesWeights) recipe.scheme = given.halvesWeights ? Scheme::F16 : Scheme::Dynamic;
  if (input == DType::F32) return;
  arguments.conversion.transform = [ranges, input](mlir::ModuleOp module) {
    const mlir::func::FuncOp entry = passes::entryOf(module);
    for (const auto& [name, interval] : ranges)
      exporter::takeQuantized(entry, driver::Signature::of(entry).inputNamed(name), input, interval.low, interval.high);
  };
}

void convert(const LegacyArguments& given) {
  ConvertArguments arguments;
  arguments.model = given.graphDef + given.savedModel + given.keras;
  if (arguments.model.empty())
    throw UsageError("one of --saved_model_dir, --keras_model_file and --graph_def_file is needed");
  if (!given.outputFormat.empty() && StringRef(given.outputFormat).upper() != "TFLITE")
    throw UsageError(format("--output_format: only TFLITE can be written, not '{}'", given.outputFormat));
  arguments.path = given.output;
  arguments.signature = given.signature;
  arguments.outputs = itemsOf(given.outputArrays);
  arguments.options.loading.tags = itemsOf(given.tags);
  driver::ConvertOptions& options = arguments.conversion;
  options.extension = ".tflite";
  options.request.feeds = feedsOf(given);
  options.ordersInputs = true;
  options.tflite.allowCustomOps = given.allowsCustomOps;
  for (Text set : itemsOf(given.targetOps)) {
    if (set != "SELECT_TF_OPS" && !StringRef(set).contains("TFLITE_BUILTINS"))
      throw UsageError(format("--target_ops: expected TFLITE_BUILTINS or SELECT_TF_OPS, but found '{}'", set));
    options.tflite.allowFlex |= set == "SELECT_TF_OPS";
  }
  chooseQuantization(given, arguments);
  convertAndReport(arguments);
  for (Text flag : given.idle) llvm::errs() << "warning: " << flag << " has no effect here\n";
}

void declareIdle(Flags& flags, LegacyArguments& given) {
  for (const char* name : {"--drop_control_dependency", "--reorder_across_fake_quant", "--dump_graphviz_video"})
    flags.flag(name, [&given, name] { given.idle.emplace_back(name); }, "Has no effect");
  for (const char* name : {"--change_concat_input_ranges", "--custom_opdefs", "--experimental_select_user_tf_ops",
                           "--dump_graphviz_dir", "--conversion_summary_dir"})
    flags.each(name, "TEXT", [&given, name](Text) { given.idle.emplace_back(name); }, "Has no effect");
  for (const char* name : {"--enable_v1_converter", "--experimental_new_converter", "--experimental_new_quantizer"})
    flags.truth(name, flags.keep<bool>(), "Accepted: the flags of both versions always work");
}

} // namespace

Action declareTfliteConvert(Flags& flags) {
  auto& given = flags.keep<LegacyArguments>();
  flags.text("--output_file", "FILE", given.output, "The TFLite file to write").required();
  const Flag saved = flags.text("--saved_model_dir", "DIR", given.savedModel, "A SavedModel");
  const Flag keras = flags.text("--keras_model_file", "FILE", given.keras, "A .h5 or .keras file").excludes(saved);
  flags.text("--graph_def_file", "FILE", given.graphDef, "A frozen GraphDef").excludes(saved).excludes(keras);
  flags.text("--saved_model_tag_set", "A,B", given.tags, "The graph of the SavedModel (default: serve)");
  flags.text("--saved_model_signature_key", "KEY", given.signature, "The only signature to write");
  flags.text("--output_format", "TFLITE", given.outputFormat, "The format to write");
  flags.text("--input_arrays", "A,B", given.inputArrays, "The inputs, in order");
  flags.text("--input_shapes", "1,8:1,4", given.inputShapes, "Their shapes");
  flags.text("--output_arrays", "A,B", given.outputArrays, "The outputs, in order");
  flags.text("--inference_type", "FLOAT|INT8|UINT8", given.inferenceType, "The type of the model's real numbers");
  flags.text("--inference_input_type", "FLOAT|INT8|UINT8", given.inputType, "That of its inputs (default: the same)");
  flags.text("--mean_values", "M,N", given.means, "For each input, the stored integer that stands for 0");
  flags.text("--std_dev_values", "S,T", given.deviations, "For each input, the steps that make 1");
  flags.text("--default_ranges_min", "X", given.defaultLow, "The least value of tensors without a FakeQuant op");
  flags.text("--default_ranges_max", "X", given.defaultHigh, "Their greatest value");
  flags.flag("--post_training_quantize,--quantize_weights", given.quantizesWeights, "Store weights as int8");
  flags.flag("--quantize_to_float16", given.halvesWeights, "Store them as float16 instead");
  flags.text("--target_ops", "A,B", given.targetOps, "TFLITE_BUILTINS, and SELECT_TF_OPS to allow Flex ops");
  flags.truth("--allow_custom_ops", given.allowsCustomOps, "Write ops that no builtin expresses as custom ones");
  declareIdle(flags, given);
  flags.examples({"tensmith tflite_convert --saved_model_dir=saved_model --output_file=net.tflite"});
  return [&given] { convert(given); };
}

} // namespace tensmith::cli
