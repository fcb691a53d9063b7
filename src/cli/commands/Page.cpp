#include "cli/commands/Page.h"

#include "cli/commands/Report.h"
#include "support/AtomicFile.h"

namespace tensmith::cli {
namespace {

using driver::NodeGraph;
using driver::Profile;

#pragma clang diagnostic ignored "-Wc23-extensions"
constexpr char kFrame[] = {
#embed "../page/frame.html" suffix(, 0)
};
constexpr char kStyle[] = {
#embed "../page/style.css" suffix(, 0)
};
/// Each script uses only what those before it declare.
constexpr char kScripts[] = {
#embed "../page/elements.js" suffix(, )
#embed "../page/model.js" suffix(, )
#embed "../page/layout.js" suffix(, )
#embed "../page/graph.js" suffix(, )
#embed "../page/kernels.js" suffix(, )
#embed "../page/timeline.js" suffix(, )
#embed "../page/details.js" suffix(, )
#embed "../page/main.js" suffix(, 0)
};

/// A name can be hundreds of characters long and recur in many kernels, so the facts hold each once.
class Names {
public:
  int64_t operator()(llvm::StringRef name) {
    const auto [entry, isNew] = indices_.try_emplace(name, list.size());
    if (isNew) list.push_back(printable(name));
    return entry->second;
  }

  json::Array list;

private:
  llvm::StringMap<int64_t> indices_;
};

json::Value jsonTensor(const driver::Port& port) {
  json::Object object{{"type", nameOf(port.type)}, {"shape", port.shape ? toString(*port.shape) : "any shape"}};
  if (port.quantization) object["scale"] = describe(*port.quantization);
  return object;
}

json::Value jsonNode(const NodeGraph::Node& node, Names& names) {
  constexpr std::array kRoles = {"op", "input", "output", "entry", "exit"};
  const auto jsonLink = [](NodeGraph::Link link) { return json::Array{link.node, link.output}; };
  json::Object object{{"role", kRoles[static_cast<size_t>(node.role)]},
                      {"name", names(node.name)},
                      {"kind", printable(node.kind)},
                      {"region", node.region},
                      {"ops", jsonList(node.ops, printable)},
                      {"inputs", jsonList(node.inputs, jsonLink)},
                      {"outputs", jsonList(node.outputs, jsonTensor)},
                      {"constants", jsonList(node.constants, jsonTensor)}};
  if (node.unsupported) object["unsupported"] = printable(*node.unsupported);
  return object;
}

/// The kernels in the order in which they run, then the interpreted ops.
json::Array jsonSteps(const Profile& profile, const std::optional<Rates>& rates, Names& names) {
  json::Array steps;
  const auto add = [&](json::Object step, llvm::ArrayRef<std::string> layers, const loader::KernelTime& time) {
    step["layers"] = jsonList(layers, std::ref(names));
    if (rates) step["seconds"] = rates->timeOf(time).count();
    if (rates) step["calls"] = rates->callsOf(time);
    steps.push_back(std::move(step));
  };
  for (const Profile::Kernel& kernel : profile.kernels) {
    const auto& [name, layers, operations, integer] = kernel.summary;
    json::Object step{{"name", printable(name)}, {"operations", operations}, {"integer", integer}};
    if (rates) step["peakShare"] = jsonNumber(rates->peakShareOf(kernel));
    add(std::move(step), layers, kernel.time);
  }
  for (const Profile::InterpretedOp& op : profile.interpreted)
    add(json::Object{{"name", printable(op.kind)}, {"operations", 0}, {"interpreted", true}}, op.layers, op.time);
  return steps;
}

json::Value jsonProgram(const Page& page, const Profile& profile, Names& names) {
  const auto jsonBuffer = [](const plan::ArenaUse& buffer) {
    return json::Object{{"offset", buffer.offset},
                        {"bytes", buffer.bytes},
                        {"first", buffer.first},
                        {"last", buffer.last},
                        {"users", json::Array(buffer.users)}};
  };
  json::Object object{{"steps", jsonSteps(profile, page.rates, names)},
                      {"deferred", jsonList(profile.deferred, std::ref(names))},
                      {"buffers", jsonList(profile.arena, jsonBuffer)},
                      {"arenaBytes", profile.arenaBytes},
                      {"weightBytes", profile.weightBytes},
                      {"operations", jsonNumber(page.operations)}};
  if (page.timing && page.rates)
    object["timing"] = json::Object{{"median", page.timing->median.count()},
                                    {"runs", page.timing->runs},
                                    {"peakShare", jsonNumber(page.rates->peakShareOf(profile, page.timing->median))},
                                    {"floatPeak", jsonNumber(page.rates->floatPeak)},
                                    {"integerPeak", jsonNumber(page.rates->integerPeak)}};
  return object;
}

json::Value jsonFacts(const Page& page) {
  driver::Compiler& compiler = page.model.compiler();
  driver::Source& source = compiler.source();
  Names names;
  const auto jsonRegion = [](const NodeGraph::Region& region) {
    return json::Object{{"owner", region.owner}, {"label", region.label}};
  };
  json::Object facts{
      {"path", printable(source.file().path())},
      {"format", source.formatName()},
      {"signature", printable(page.signature)},
      {"signatures", jsonList(source.signatures(), printable)},
      {"cpu", printable(compiler.target().cpu)},
      {"threads", compiler.options().threads},
      {"obstacle", printable(page.obstacle)},
      {"nodes", jsonList(page.graph.nodes, [&](const NodeGraph::Node& node) { return jsonNode(node, names); })},
      {"regions", jsonList(page.graph.regions, jsonRegion)},
      {"program", page.profile ? jsonProgram(page, *page.profile, names) : nullptr}};
  facts["names"] = std::move(names.list);
  return facts;
}

/// JSON has a '<' only within strings. Without any, nothing in it can end its element or open a comment.
std::string asScriptText(const json::Value& value) {
  std::string text;
  for (const char byte : tensmith::format("{}", value))
    if (byte == '<')
      text += "\\u003c";
    else
      text += byte;
  return text;
}

} // namespace

Flag PageDestination::declare(Flags& flags, Text help) {
  return flags.optionalText("--html", "FILE", path, "-", help + " (default: to standard output)");
}

void PageDestination::check(bool printsJson) const {
  if (printsJson && isStandardOutput()) throw UsageError("with --json, --html needs the name of a file");
}

void Page::describe(const driver::Selection& selection, const driver::Function& function, const driver::Call& call) {
  std::vector<passes::Input> inputs;
  for (const auto [index, input] : llvm::enumerate(call.inputs()))
    inputs.push_back({Shape(input.shape()), function.decidesShape(index) ? input : Tensor()});
  graph = driver::nodeGraphOf(model, selection, inputs);
  profile = call.profile();
}

void Page::write(const PageDestination& destination) const {
  // Only the frame is searched for the places to fill, so no name can pass for one.
  const std::pair<llvm::StringRef, std::string> fillings[] = {
      {"/*style*/", kStyle}, {"/*facts*/", asScriptText(jsonFacts(*this))}, {"/*scripts*/", kScripts}};
  std::string text;
  llvm::StringRef rest = kFrame;
  for (const auto& [place, filling] : fillings) {
    const auto [before, after] = rest.split(place);
    text.append(before).append(filling);
    rest = after;
  }
  text += rest;
  if (destination.isStandardOutput()) return print(text);
  writeFile(destination.path, text);
}

} // namespace tensmith::cli
