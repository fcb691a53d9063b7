// tensmith show and tensmith ops
#include "cli/commands/Commands.h"
#include "cli/commands/Page.h"
#include "driver/inspect/Summary.h"
#include "import/Import.h"

namespace tensmith::cli {
namespace {

struct ShowArguments : Arguments {
  bool tensors = false;
  PageDestination page;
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

/// Compiles the signature, but does not run it. What keeps it from compiling leaves a page with the graph alone.
void writePage(const ShowArguments& arguments, driver::Model& model, const driver::SignatureSummary& summary) {
  if (model.compiler().source().library() != nullptr)
    fail("'{}' is a compiled library, which holds no graph; give --html the model that it was made from",
         arguments.model);
  driver::Selection selection = selectionOf(arguments);
  selection.signature = summary.signature.key;
  Page page{.model = model, .signature = selection.signature};
  if (summary.workload) page.operations = static_cast<double>(summary.workload->operations);
  try {
    driver::Function function(model, selection);
    page.describe(selection, function, driver::Call(function, readOrSampleInputs(arguments, function)));
  } catch (const Error& error) {
    page.obstacle = error.what();
    page.graph = driver::nodeGraphOf(model, selection, {});
  }
  page.write(arguments.page);
}

void show(const ShowArguments& arguments) {
  arguments.page.check(arguments.json);
  driver::Options options = arguments.options;
  options.cache = false;
  options.profile = static_cast<bool>(arguments.page);
  driver::Model model(arguments.model, options);
  std::vector<driver::NamedShape> shapes = shapesOf(arguments);
  for (const auto& [name, tensor] : readNamedInputs(arguments)) shapes.push_back({name, Shape(tensor.shape())});
  const driver::Summary summary = driver::summarize(model, selectionOf(arguments), shapes);
  if (arguments.page) writePage(arguments, model, summary.signatures.front());
  if (arguments.page.isStandardOutput()) return;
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
  arguments.declareInputs(flags);
  arguments.declareShapes(flags);
  flags.flag("--tensors", arguments.tensors, "List the inner tensors too");
  arguments.page.declare(flags, "Write a web page with the graph, the kernels and the arena");
  arguments.declareJson(flags);
  arguments.declareLowering(flags);
  flags.examples({"tensmith show model.tflite", "tensmith show saved_model --shape image=8x224x224x3 --json",
                  "tensmith show model.keras --html model.html"});
  return [&arguments] { show(arguments); };
}

Action declareOps(Flags& flags) {
  auto& arguments = flags.keep<Arguments>();
  arguments.declareJson(flags);
  flags.examples({"tensmith ops | grep -i conv"});
  return [&arguments] { listOps(arguments); };
}

} // namespace tensmith::cli
