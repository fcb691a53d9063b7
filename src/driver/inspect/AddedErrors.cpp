#include "driver/inspect/AddedErrors.h"

#include "dialects/hub/Constants.h"
#include "passes/Rewrite.h"
#include "support/Stage.h"

namespace tensmith::driver {
namespace {

using mlir::func::FuncOp;

bool isQuantized(Model& model, const Selection& selection) {
  return llvm::any_of(passes::opsIn(model.compiler().source().module(selection)->get()), hub::hasQuantizedTypes);
}

/// Named tensors as one model computes them.
struct Layers {
  std::vector<Port> ports;
  Tensors values;
};

Layers fetch(Model& model, const Selection& selection, const Signature& whole, const Tensors& inputs,
             llvm::ArrayRef<Comparison::Row> layers) {
  Selection fetched{selection.signature, {}, selection.feeds};
  for (const Comparison::Row& layer : layers) fetched.outputs.push_back(layer.name);
  for (const Port& port : whole.inputs) fetched.feeds.push_back({port.name()});
  Function function(model, fetched);
  model.resetState();
  return {function.signature().outputs, function(inputs)};
}

/// Makes `entry` return the layers, and read each from a new argument instead, whose value it appends to `inputs`.
void cutAtLayers(FuncOp entry, const Layers& layers, Tensors& inputs) {
  llvm::StringMap<hub::LabelOp> labels;
  for (hub::LabelOp label : entry.getOps<hub::LabelOp>()) labels.try_emplace(label.getLabel(), label);
  passes::Values results;
  for (const auto [from, value] : llvm::zip(layers.ports, layers.values)) {
    hub::LabelOp label = labels.at(from.name());
    results.push_back(label.getInput());
    const Port to = Port::of(label.getType(), from.names);
    // Sizes and indices stay, since code is specialised on them.
    if (hub::isConstant(label) || !to.admits(value.shape()) || !(isFloat(to.type) || to.quantization) ||
        !(isFloat(from.type) || from.quantization))
      continue;
    inputs.push_back(requantized(value, from, to));
    label.replaceAllUsesWith(entry.front().addArgument(label.getType(), label.getLoc()));
  }
  entry.front().back().setOperands(results);
  entry.removeArgAttrsAttr();
  entry.removeResAttrsAttr();
  passes::updateSignature(entry);
}

} // namespace

std::vector<Comparison::Row> addedErrors(Model& first, Model& second, const Selection& selection, const Tensors& inputs,
                                         llvm::ArrayRef<Comparison::Row> layers) {
  const Stage stage("ranking layers");
  if (layers.empty()) return {};
  const bool swapped = isQuantized(second, selection) && !isQuantized(first, selection);
  Model& rough = swapped ? second : first;
  Model& exact = swapped ? first : second;
  const Signature roughSignature = Function(rough, selection).signature();
  const Signature exactSignature = Function(exact, selection).signature();
  const Signature& given = swapped ? exactSignature : roughSignature;
  const Tensors roughInputs = translateInputs(given.accept(inputs), given, roughSignature);
  const Layers actual = fetch(rough, selection, roughSignature, roughInputs, layers);

  Tensors fed = translateInputs(roughInputs, roughSignature, exactSignature);
  std::vector<passes::Input> shapes;
  for (const Tensor& input : fed) shapes.push_back({Shape(input.shape())});
  const HeldModule whole = exact.compiler().source().module(withInputs(selection, exactSignature, shapes));
  const passes::OwnedModule cut = whole->get().clone();
  cutAtLayers(passes::entryOf(*cut, selection.signature), actual, fed);
  Options options = exact.compiler().options();
  options.dumpFolder.clear();
  Model isolated(*cut, options);
  Function function(isolated, {selection.signature});

  std::vector<Comparison::Row> rows;
  for (const auto [port, value, otherPort, wanted] :
       llvm::zip(actual.ports, actual.values, function.signature().outputs, function(fed)))
    if (const Difference added = differenceOf(value, port.quantization, wanted, otherPort.quantization);
        added.error > 0)
      rows.push_back({port.name(), added});
  llvm::sort(rows, [](const Comparison::Row& a, const Comparison::Row& b) {
    return std::tuple(-a.difference.relativeError(), a.name) < std::tuple(-b.difference.relativeError(), b.name);
  });
  return rows;
}

} // namespace tensmith::driver
