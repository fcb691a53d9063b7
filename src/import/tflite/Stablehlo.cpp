// The StableHLO ops that a TFLite file can hold, and the two builtins that converters make of their windows.
#include "import/stablehlo/Table.h"
#include "import/tflite/Importer.h"
#include "import/tflite/Table.h"

#include <llvm/ADT/StringSwitch.h>

namespace tensmith::import::lite {
namespace {

using hub::Reduce;
using mlir::Value;
using mlir::ValueRange;

/// StableHLO's attributes assume plain tensors of fixed shapes.
void requireFixed(Node& node) {
  if (llvm::any_of(node.inputs(), hub::isQuantized)) unsupported("it has quantised inputs");
  if (!llvm::all_of(node.inputs(), hub::hasStaticShape)) unsupported("its inputs have free dimensions");
}

xla::Computation computationOf(Node& node, int64_t subgraph) {
  xla::Computation computation;
  for (const Value argument : node.importer().subgraph(subgraph).getArguments())
    computation.argumentTypes.push_back(mlir::RankedTensorType::get({}, hub::elementTypeOf(argument)));
  computation.build = [&node, subgraph](Builder& builder, ValueRange arguments) {
    return node.importer().inlineSubgraph(subgraph, builder, arguments);
  };
  mlir::Region sample;
  node.fillRegion(sample, computation.argumentTypes,
                  [&](ValueRange scalars) { return computation.build(node, scalars); });
  for (mlir::Operation& op : sample.front().without_terminator())
    if (!mlir::isa<hub::MapOp, hub::ConstantOp>(op) || hub::rankOf(op.getResult(0)) != 0)
      unsupported("it combines elements by more than elementwise ops");
  return computation;
}

/// The op has the name and the options of StableHLO's own.
void shared(Node& node) {
  requireFixed(node);
  if (!node.declaredType().hasStaticShape()) unsupported("its output has free dimensions");
  llvm::SmallVector<xla::Computation> regions;
  for (const llvm::StringRef option : {"body_subgraph_index", "update_computation_subgraph_index"})
    if (node.option(option)) regions.push_back(computationOf(node, node.intOption(option)));
  const llvm::StringRef name = node.source()->getName().stripDialect().drop_front(strlen("stablehlo_"));
  node.setResults(xla::findRow(name)->import(node, regions));
}

void dilate(Node& node) {
  requireFixed(node);
  const Shape none(2 * hub::rankOf(node.input()), 0);
  node.setResult(padDilated(node, node.input(0), node.input(2), none, node.knownIntegers(1)));
}

void reduceWindow(Node& node) {
  requireFixed(node);
  const llvm::StringRef name = node.textOption("reduce_function");
  if (name == "UNSUPPORTED") unsupported("it names no function");
  const Reduce kind = llvm::StringSwitch<Reduce>(name)
                          .Case("ADD", Reduce::Sum)
                          .Case("MUL", Reduce::Product)
                          .Cases({"MAXIMUM", "ANY"}, Reduce::Max)
                          .Default(Reduce::Min);
  const auto both = [&](ValueRange a, ValueRange b) { return Values{combine(node, kind, a[0], b[0])}; };
  const Values reduced =
      reduceWindows(node, {node.input()}, node.knownIntegers(2), node.knownIntegers(3), node.knownIntegers(4), both);
  node.setResults(both(node.reshape(node.input(1), {}), reduced));
}

constexpr OpRow kRows[] = {
    {"DILATE", dilate},
    {"REDUCE_WINDOW", reduceWindow},
    {"STABLEHLO_ABS", shared},
    {"STABLEHLO_ADD", shared},
    {"STABLEHLO_AND", shared},
    {"STABLEHLO_BROADCAST_IN_DIM", shared},
    {"STABLEHLO_CBRT", shared},
    {"STABLEHLO_CLAMP", shared},
    {"STABLEHLO_COMPARE", shared},
    {"STABLEHLO_CONCATENATE", shared},
    {"STABLEHLO_CONVERT", shared},
    {"STABLEHLO_COSINE", shared},
    {"STABLEHLO_DIVIDE", shared},
    {"STABLEHLO_DOT_GENERAL", shared},
    {"STABLEHLO_DYNAMIC_SLICE", shared},
    {"STABLEHLO_DYNAMIC_UPDATE_SLICE", shared},
    {"STABLEHLO_EXPONENTIAL", shared},
    {"STABLEHLO_FLOOR", shared},
    {"STABLEHLO_GATHER", shared},
    {"STABLEHLO_IOTA", shared},
    {"STABLEHLO_LOG", shared},
    {"STABLEHLO_LOGISTIC", shared},
    {"STABLEHLO_MAXIMUM", shared},
    {"STABLEHLO_MINIMUM", shared},
    {"STABLEHLO_MULTIPLY", shared},
    {"STABLEHLO_NEGATE", shared},
    {"STABLEHLO_OR", shared},
    {"STABLEHLO_PAD", shared},
    {"STABLEHLO_POWER", shared},
    {"STABLEHLO_REDUCE", shared},
    {"STABLEHLO_REDUCE_WINDOW", shared},
    {"STABLEHLO_REMAINDER", shared},
    {"STABLEHLO_RESHAPE", shared},
    {"STABLEHLO_RSQRT", shared},
    {"STABLEHLO_SCATTER", shared},
    {"STABLEHLO_SELECT", shared},
    {"STABLEHLO_SHIFT_LEFT", shared},
    {"STABLEHLO_SLICE", shared},
    {"STABLEHLO_SUBTRACT", shared},
    {"STABLEHLO_TANH", shared},
    {"STABLEHLO_TRANSPOSE", shared},
};

} // namespace

Family stablehloOps() { return kRows; }

} // namespace tensmith::import::lite
