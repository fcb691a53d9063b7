// tensmith show and tensmith ops
#include "cli/commands/Commands.h"
#include "driver/Summary.h"
#include "import/Import.h"

namespace tensmith::cli {
namespace {

struct ShowArguments : Arguments {
  bool tensors = false;
};

using driver::Port;

json::Value jsonShape(ShapeRef shape) {
  return jsonList(shape, [](int64_t size) { return size == kFree ? json::Value(nullptr) : size; });
}

json::Value jsonPort(const Port& port) {
  json::Object object{{"name", jsonText(port.name())},
                      {"names", jsonList(port.names, jsonText)},
                      {"dtype", nameOf(port.type)},
                      {"shape", port.shape ? jsonShape(*port.shape) : nullptr}};
  if (port.quantization) {
    object["scale"] = port.quantization->scale;
    object["zero_point"] = port.quantization->zeroPoint;
  }
  return object;
}

json::Value jsonFacts(llvm::ArrayRef<driver::Fact> facts) {
  return jsonList(facts, [](const driver::Fact& fact) {
    return json::Object{{"name", jsonText(fact.name)}, {"value", jsonText(fact.value)}};
  });
}

void printFacts(llvm::ArrayRef<driver::Fact> facts) {
  for (const auto& [name, value] : facts) printLine("  {}: {}", printable(name), printable(value));
}

size_t bytesOf(const driver::Source& source) {
  size_t bytes = 0;
  for (const driver::File& file : source.files()) bytes += file->bytes().size();
  return bytes;
}

json::Value jsonSignature(const driver::SignatureSummary& summary) {
  json::Object object{{"key", jsonText(summary.signature.key)},
                      {"facts", jsonFacts(summary.facts)},
                      {"inputs", jsonList(summary.signature.inputs, jsonPort)},
                      {"outputs", jsonList(summary.signature.outputs, jsonPort)},
                      {"tensors", jsonList(summary.tensors, jsonPort)}};
  if (const auto& workload = summary.workload) {
    object["shapes"] = jsonList(workload->shapes, jsonShape);
    object["flops"] = workload->operations;
    object["flops_exact"] = workload->exact;
    object["interpreted"] = jsonList(workload->interpreted, jsonOp);
  } else {
    object["obstacle"] = jsonText(summary.obstacle);
  }
  return object;
}

json::Value jsonSummary(const driver::Source& source, const driver::Summary& summary) {
  json::Object ops, weights;
  for (const auto& [kind, count] : summary.ops) ops[printable(kind)] = count;
  for (const auto& [type, sum] : summary.weights)
    weights[type] = json::Object{{"tensors", sum.tensors}, {"elements", sum.elements}, {"bytes", sum.bytes}};
  const auto jsonUnsupported = [](const passes::UnsupportedOp& op) {
    return json::Object{{"op", jsonText(op.kind)}, {"node", jsonText(op.node)}, {"reason", jsonText(op.reason)}};
  };
  return json::Object{{"format", source.formatName()},
                      {"file_bytes", bytesOf(source)},
                      {"facts", jsonFacts(summary.facts)},
                      {"signatures", jsonList(summary.signatures, jsonSignature)},
                      {"variables", jsonList(summary.variables, jsonPort)},
                      {"ops", std::move(ops)},
                      {"weights", std::move(weights)},
                      {"unsupported", jsonList(summary.unsupported, jsonUnsupported)}};
}

void addPorts(Table& table, const std::string& role, llvm::ArrayRef<Port> ports) {
  for (const Port& port : ports)
    table.add({role, port.name(), port.describe(), port.quantization ? describe(*port.quantization) : ""});
}

std::string describeArithmetic(const driver::Signature& signature, const driver::Workload& workload) {
  std::vector<std::string> assumed;
  for (const auto [port, shape] : llvm::zip(signature.inputs, workload.shapes))
    if (port.shape != shape) assumed.push_back(format("{}={}", printable(port.name()), toString(shape)));
  return format("{} a run{}{}", quantity(static_cast<double>(workload.operations), "FLOP"),
                assumed.empty() ? "" : " for " + llvm::join(assumed, ", "),
                workload.exact ? "" : " (an estimate: it depends on the data)");
}

void printSignature(const driver::SignatureSummary& summary, bool tensors) {
  printLine("\nsignature {}", printable(summary.signature.key));
  Table table("llll");
  addPorts(table, "input", summary.signature.inputs);
  addPorts(table, "output", summary.signature.outputs);
  if (tensors) addPorts(table, "tensor", summary.tensors);
  table.print(2);
  printFacts(summary.facts);
  if (!tensors && !summary.tensors.empty())
    printLine("  inner tensors: {} (--tensors lists them)", summary.tensors.size());
  if (!summary.workload) return printLine("  cannot be prepared: {}", printable(summary.obstacle));
  printLine("  arithmetic: {}", describeArithmetic(summary.signature, *summary.workload));
  printLine("  interpreted: {}", describe(summary.workload->interpreted));
}

void printSection(llvm::StringRef title, const Table& table) {
  if (table.empty()) return;
  printLine("\n{}", title);
  table.print(2);
}

void printSummary(const driver::Source& source, const driver::Summary& summary, bool tensors) {
  printLine("{}: {}, {}", source.file().path(), source.formatName(),
            quantity(static_cast<double>(bytesOf(source)), "B"));
  printFacts(summary.facts);
  for (const driver::SignatureSummary& signature : summary.signatures) printSignature(signature, tensors);

  Table state("llll"), ops("rl"), weights("lrrr"), unsupported("lll");
  addPorts(state, "variable", summary.variables);
  std::vector<std::pair<std::string, int64_t>> counts(summary.ops.begin(), summary.ops.end());
  llvm::sort(counts,
             [](const auto& a, const auto& b) { return std::tie(b.second, a.first) < std::tie(a.second, b.first); });
  for (const auto& [kind, count] : counts) ops.add({std::to_string(count), kind});
  for (const auto& [type, sum] : summary.weights)
    weights.add({type, counted(sum.tensors, "tensor"), counted(sum.elements, "value"),
                 quantity(static_cast<double>(sum.bytes), "B")});
  for (const passes::UnsupportedOp& op : summary.unsupported) unsupported.add({op.kind, op.node, op.reason});
  printSection("state", state);
  printSection("ops", ops);
  printSection("weights", weights);
  printSection("not supported", unsupported);
}

void show(const ShowArguments& arguments) {
  driver::Options options = arguments.options;
  options.cache = false;
  driver::Model model(arguments.model, options);
  const driver::Summary summary = driver::summarize(model, selectionOf(arguments), shapesOf(arguments));
  if (arguments.json) return printJson(jsonSummary(model.compiler().source(), summary));
  printSummary(model.compiler().source(), summary, arguments.tensors);
}

void listOps(const Arguments& arguments) {
  const std::vector<std::string> lite = import::supportedTfliteOps();
  const std::vector<std::string> flow = import::supportedTensorflowOps();
  if (arguments.json)
    return printJson(json::Object{{"tflite", jsonList(lite, jsonText)}, {"tensorflow", jsonList(flow, jsonText)}});
  for (const std::string& name : lite) printLine("{}", name);
  for (const std::string& name : flow) printLine("tf.{}", name);
}

} // namespace

Action declareShow(Flags& flags) {
  auto& arguments = flags.keep<ShowArguments>();
  arguments.declareModel(flags);
  arguments.declareShapes(flags);
  flags.flag("--tensors", arguments.tensors, "List the inner tensors too");
  arguments.declareJson(flags);
  arguments.declareLowering(flags);
  flags.examples({"tensmith show model.tflite", "tensmith show saved_model --shape image=8x224x224x3 --json"});
  return [&arguments] { show(arguments); };
}

Action declareOps(Flags& flags) {
  auto& arguments = flags.keep<Arguments>();
  arguments.declareJson(flags);
  flags.examples({"tensmith ops | grep -i conv"});
  return [&arguments] { listOps(arguments); };
}

} // namespace tensmith::cli
